"""Index expressions, and the shapes and fills that they need."""

import itertools
import math
import random

import pytest

from einsmith.model.dtypes import F32, I32
from einsmith.model.formula import Access, Lookup, Subscript
from einsmith.model.sizes import Size
from einsmith.read.reach import least_extent, stays_inside


def test_subscripts_are_collected(tables):
    more = "sizes = { t = 3, r = 2 }\nshapes.E = [9, 20]"
    kernel = tables.kernel("y[t] = E[ids[t] + 1, 2*(t + r) + 3 - r*3 - -t]", more=more)
    rows = Subscript(((Access("ids", ("t",), I32), 1),), 1)
    assert kernel.formula.reads[0] == Lookup("E", (rows, Subscript((("t", 3), ("r", -1)), 3)), F32)


@pytest.mark.parametrize(
    ("formula", "more", "shape", "fill"),
    [
        ("y[i] = x[2*i + r]", "sizes = { i = 4, r = 3 }", "9", None),
        ("y[i] = x[i + r, 2]", 'sizes = { i = "?", r = 3 }', "i+2,3", None),
        ("y[i] = x[i + 2] - x[i + 1]", "sizes.i = 4\nfill.x = 1", "6", None),
        ("y[i] = x[i] - x[i - 1]", 'fill.x = "-inf"', "i", -math.inf),
        ("y[i] = x[i + 1] - x[i]", 'sizes = { i = "?", n = "i+1" }\nshapes.x = ["n"]', "i+1", None),
        ("y[i] = x[i]", 'sizes = { i = 4, w = "?" }\nshapes.x = ["w"]\nfill.x = 2', "w", 2),
        ("x[i - 1] = y[i]", "sizes.i = 4", "3", 0),
        ("x[i,i] += y[i]", "", "i,i", None),
    ],
)
def test_axes_and_fills(tables, formula, more, shape, fill):
    kernel = tables.kernel(formula, more=more)
    x = kernel.by_name["x"]
    assert (",".join(map(str, kernel.shape(x))), x.fill) == (shape, fill)
    assert {type(y) for y in kernel.formula.lookups} == {Lookup}


def test_members_have_their_own_shapes(tables):
    text = tables.formula("y[i] = x[i + r]", more="sizes = { i = [4, 8], r = 3 }")
    members = tables.read(text).rows[0].members
    assert [k.shape(k.by_name["x"]) for k in members] == [(Size(6),), (Size(10),)]


@pytest.mark.parametrize(
    ("formula", "more", "cause"),
    [
        ("y[i] = x[i + 1] - x[i]", "sizes.i = 4", "can leave axis 0 of x, whose extent is 4"),
        ("y[i] = x[i]", "sizes.i = 4\nshapes.x = [3]", "fill = { x = 0 }"),
        ("y[i] = x[2*i]", "", "shapes = { x = [...] }"),
        ("y[i] = x[k[i]]", "sizes.i = 4", "shapes = { x = [...] }"),
        ("y[i] = x[i]", "shapes.x = [3, 4]", "should have 1 extent"),
        ("y[i] = x[i]", 'shapes.x = ["?"]', "or a name"),
        ("y[i] = x[i]", 'sizes.i = 4\nshapes.x = ["w"]', "no size for w"),
        ("y[i] = x[i - 1]", "sizes.i = 4\nfill.x = 1e40", "does not fit in f32"),
        ("y[i] = x[i - 1]", 'sizes.i = 4\nfill.x = "zero"', "must be a number"),
    ],
)
def test_errors(tables, formula, more, cause):
    assert cause in tables.formula_error(formula, more=more)


def test_reach_agrees_with_counting():
    rng = random.Random(1)
    choices = [*map(Size, range(4)), Size(0, "n"), Size(2, "n")]
    inside = 0
    for _ in range(1000):
        sizes = {x: rng.choice(choices) for x in "ij"}
        times = rng.choice([-1, 1, 1, 2]), rng.choice([-1, 1])
        subscript = Subscript(tuple(zip("ij", times, strict=True)), rng.randrange(-1, 4))
        extent = Size(rng.randrange(8), rng.choice([None, "n"]))
        least, stays = least_extent(subscript, sizes), True
        for n in (0, 1, 2, 15):
            i, j, end, bound = (
                x.offset + n * bool(x.follows) for x in (*sizes.values(), extent, least or extent)
            )
            pairs = itertools.product(range(i), range(j))
            values = [times[0] * a + times[1] * b + subscript.offset for a, b in pairs]
            stays &= all(0 <= x < end for x in values)
            assert not (least and values) or bound == max(0, max(values) + 1)
        assert stays_inside(subscript, extent, sizes) == stays, (subscript, extent, sizes)
        inside += stays
    assert 200 < inside < 800
