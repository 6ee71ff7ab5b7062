"""NAME_check and NAME_classify at their edges."""

import re
from itertools import product

import pytest

from checks.harness import Checks, CType, python_check, to_c
from einsmith.cli.check import read_type
from einsmith.model.arithmetic import OPS
from einsmith.model.dtypes import ALL, F32
from einsmith.paths import INCLUDE
from einsmith.rules.classes import CLASSES
from einsmith.rules.extents import Type
from helpers import HEAD


def types(text):
    return [read_type(word) for word in text.split()]


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    table = HEAD + '[dispatch]\ntypes = ["i8", "u8"]\nops = ["add"]\n'
    return Checks(tmp_path_factory.mktemp("narrow"), table)


@pytest.mark.parametrize(
    ("expr", "inputs", "text", "message"),
    [
        ("add", "i8[2] u8[2]", "i16[2]", ""),
        ("add", "i8[2] f32[2]", "error:type", "add: b has dtype f32, which this library's"),
        ("sub", "i8[2] u8[2]", "error:pattern", "sub: this library's [dispatch] ops lack sub"),
        ("i,i", "i8[2] u8[2]", "error:pattern", "i,i: this library's [dispatch] ops lack einsum"),
        ("add", "i8[2]", "error:pattern", "add: takes 2 inputs, not 1"),
    ],
)
def test_only_what_the_table_lists_is_taken(narrow, expr, inputs, text, message):
    answer = narrow.check(expr, types(inputs))
    assert answer.text == text
    assert answer.message.startswith(message)


@pytest.mark.parametrize("rules", ["numpy", "scilab"])
@pytest.mark.parametrize("expr", ["add", "and", "matmul", "ij,jk"])
def test_what_is_no_type_is_refused(built, rules, expr):
    good = to_c(types("f64[2,2]"))[0]
    cases = [(CType(x, 2, (2, 2)), "type") for x in (-1, 15, 16, 2**31 - 1)]
    cases += [(CType(good.dtype, x, (2, 2)), "shape") for x in (-1, 9, -(2**31), 2**31 - 1)]
    for bad, status in cases:
        for pair in ((good, bad), (bad, good), (bad, bad)):
            assert built(rules).check(expr, (CType * 2)(*pair)).text == f"error:{status}"


def test_null_pointers(built):
    c = built("numpy").c
    assert c.t_check(None, to_c(types("f32[] f32[]")), 2, None, None) == 4
    assert c.t_check(b"add", None, 2, None, None) == 4
    assert c.t_classify(None) == c.t_classify_maps(None, 3, 3) == 0


def test_only_whole_names_are_ops(built):
    checks = built("numpy")
    names = (*OPS, "matmul")
    near = {x for name in names for x in (name[:-1], name + "d", name.upper(), name[:-1] + "z")}
    for word in near - set(names):
        assert checks.check(word, types("i8[] i8[]")).message == f"{word}: takes 1 input, not 2"


def test_any_three_dtypes_promote_as_in_python(built):
    for checks in map(built, ("numpy", "unusual")):
        for dtypes in product(ALL, repeat=3):
            inputs = [Type(dtype, (2,)) for dtype in dtypes]
            assert checks.check("i,i,i", inputs) == python_check(
                checks.library.rules, "i,i,i", inputs
            )


def test_the_words_of_a_rule_file_reach_the_message_unchanged(built):
    message = built("unusual").check(",,", types("f16[] bf16[] c64[]")).message
    reason = 'no "mixing" of \\ these??/ «m4_dnl» %s @41@ é */'
    assert message == f",,: cannot take f16, bf16 and c64: {reason}"


@pytest.mark.parametrize(
    ("term", "extent", "count", "text"),
    [
        ("i", 2, 32, "f32[]"),
        ("i", 2, 33, "error:limit"),
        ("abcdefgh", "?", 9, "f32[]"),
        ("abcdefgh", "?", 10, "error:limit"),
    ],
)
def test_limits(built, term, extent, count, text):
    checks = built("numpy")
    expr, inputs = ",".join([term] * count), [Type(F32, (extent,) * len(term))] * count
    answer = checks.check(expr, inputs)
    assert answer.text == text
    assert answer == python_check(checks.library.rules, expr, inputs)


def test_a_long_pattern_leaves_room_for_the_cause(built):
    answer = built("numpy").check("i,i" + " " * 1000, types("f32[2] f32[3]"))
    assert answer.message.endswith(": a has i = 2 but b has i = 3")


def test_each_class_is_the_pattern_that_the_header_gives(built):
    header = (INCLUDE / "einsmith.h").read_text()
    found = re.findall(r"ES_CLASS_(\w+) = 1 << (\d+),? +/\* (\S+) \*/", header)
    assert [name.lower() for name, _, _ in found] == list(CLASSES)
    for name, bit, pattern in found:
        assert built("numpy").c.t_classify(pattern.encode()) == 1 << int(bit)
        assert built("numpy").classify(pattern.swapcase()) == (name.lower(),)


def test_maps_must_stay_within_their_loops(built):
    classify = built("numpy").classify_maps
    assert classify([[0, 2], [2, 1], [0, 1]], 3) == ("row_major_matmul",)
    assert classify([[0, 2], [2, 1], [0, 1]], 4) == ()
    assert classify([[0, 3], [3, 1], [0, 1]], 3) == ()
    assert classify([[0, -1], [-1, 1], [0, 1]], 3) == ()
