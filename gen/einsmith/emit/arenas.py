"""The size of a kernel's arena, for templates/arena.m4."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

from einsmith.emit.calls import Call, call
from einsmith.emit.numbers import bare, condition
from einsmith.emit.signature import size_parameter
from einsmith.model.dtypes import Dtype
from einsmith.model.sizes import Size
from einsmith.plan.ir.numbers import product, terms, variable
from einsmith.plan.ir.steps import Block, Borrow, Borrowing, Branch, Shape, Test, blocks_of


def places(borrowing: Borrowing) -> list[Call]:
    """The calls that lay its arrays out, one after another."""
    sizes: dict[str, dict[Call, None]] = {name: {} for name in borrowing.arrays}
    for borrow, tests in _borrows(borrowing.body, ()):
        for size in (_bytes(borrow.dtype, shape) for shape in borrow.shapes):
            if tests:
                size = bare("SIZE_IF", reduce(partial(_nested, "BOTH"), map(_nearly, tests)), size)
            sizes[borrow.name][size] = None
    return [
        call("PLACE", number, name, reduce(partial(_nested, "SIZE_LARGER"), own))
        for number, (name, own) in enumerate(sizes.items())
    ]


def _borrows(block: Block, tests: tuple[Test, ...]) -> Iterator[tuple[Borrow, tuple[Test, ...]]]:
    """Each array, with the comparisons of operation counts that must hold for it to be used."""
    for step in block:
        if isinstance(step, Borrow):
            yield step, tests
        elif isinstance(step, Branch):
            own = (x for x in step.tests if x.relation == "product_reaches" and x.right == 0)
            yield from _borrows(step.body, (*tests, *own))
            yield from _borrows(step.otherwise, tests)
        else:
            yield from (x for inner in blocks_of(step) for x in _borrows(inner, tests))


def _nearly(test: Test) -> Call:
    """A condition on the parameters that holds whenever the test does, however either is rounded:
    its positive terms are doubled."""
    left = sum(
        product(variable(size_parameter(x.removeprefix("n_"))) for x in names)
        * (times * 2 if times > 0 else times)
        for names, times in terms(test.left)
    )
    return condition(replace(test, left=left))


def _bytes(dtype: Dtype, shape: Shape) -> Call:
    extents = (_extent(size, most) for size, most in shape)
    return reduce(partial(_nested, "SIZE_TIMES"), extents, Call(dtype.size))


def _extent(size: Size, most: int | None) -> Call:
    if not size.follows:
        return Call(size.offset)
    macro = "SIZE_PLUS" if size.offset > 0 else "SIZE_MINUS"
    given = size_parameter(size.follows)
    extent = bare(macro, given, abs(size.offset)) if size.offset else bare("GIVEN_SIZE", given)
    return extent if most is None else bare("SIZE_AT_MOST", extent, most)


def _nested(macro: str, left: Call, right: Call) -> Call:
    return bare(macro, left, right)
