"""The warning that a widened integer sum can overflow."""

import pytest

from einsmith.read.warnings import warnings


def warned(tables, pattern, types, sizes=None, more=""):
    return warnings(tables.read(tables.one_row(pattern, types, sizes, more)))


def test_wording(tables):
    assert warned(tables, "oi,i->o", "i8,i16->i32", "{ o = 128, i = 640 }") == [
        "table.toml:3: kernel.f: warning: the i32 sum of i8,i16 can overflow and wrap with "
        "640 terms (i = 640); it is safe up to 511 terms, so use ->i64 unless the values are small"
        '; allow = ["overflow"] accepts the row as it is'
    ]


@pytest.mark.parametrize(
    ("pattern", "types", "more", "safe"),
    [
        ("k,k->", "i8,i8->i32", "", (2**31 - 1) // (128 * 128)),
        ("k,k->", "u8,i8->i32", "", 2**31 // (255 * 128)),
        ("k,k->", "u8,u8->u32", "", (2**32 - 1) // (255 * 255)),
        ("k,k->", "i16,i16->i32", "", 1),
        ("k,k->", "i32,i32->i64", "", 1),
        ("k,k->", "i8,i8->u32", "", 0),
        ("k,k,k->", "i8,i8,i8->i32", "", 2**31 // 128**3),
        ("k->", "i8->i16", "", 256),
        ("k->", "bool->u8", "", 255),
        ("k,k->", "u8,u8->i16", 'op = "add"', 32767 // 510),
        ("k,k->", "u8,u8->i16", 'op = "sub"', 32767 // 255),
        ("k,k->", "u8,u8->i16", 'op = "max"', 32767 // 255),
        ("k,k->", "i8,i8->i16", 'op = "eq"', 32767),
    ],
)
def test_threshold_is_exact(tables, pattern, types, more, safe):
    assert not warned(tables, pattern, types, f"{{ k = {safe} }}", more)
    assert warned(tables, pattern, types, f"{{ k = {safe + 1} }}", more)
    assert f"from k = {safe + 1};" in warned(tables, pattern, types, None, more)[0]


@pytest.mark.parametrize(
    ("sizes", "where"),
    [
        ("{ b = 512, k = 256 }", "with 131,072 terms (b = 512, k = 256)"),
        ('{ b = "?", k = 32 }', "from b = 4096;"),
        ('{ b = "?", k = "b+1" }', "from b = 362;"),
        ('{ b = "?", k = "?" }', "once b * k reaches 131072;"),
        ("{ b = [1, 200000, 2], k = 1 }", "(b = 200000, k = 1)"),
        ('{ b = [2, 32], k = "?" }', "from k = 4096;"),
    ],
)
def test_several_summed_letters(tables, sizes, where):
    (warning,) = warned(tables, "bk,bk->", "i8,i8->i32", sizes)
    assert where in warning


@pytest.mark.parametrize(
    ("pattern", "types", "sizes", "more"),
    [
        ("k,k->", "i8,i8->i8", None, ""),
        ("k,k->", "u8,i8", None, ""),
        ("k,k->", "i8,i32->i32", None, ""),
        ("k,k->", "i8,i8->f32", None, ""),
        ("k,k->", "f16,f16->i32", None, ""),
        ("k,k->", "i8,i16->i64", None, ""),
        ("k,k->k", "i16,i16->i32", None, ""),
        ("k,k->", "i16,i16->i32", None, 'reduce = "max"'),
        ("k,k->", "i8,i8->i32", "{ k = [16, 32] }", ""),
        ("bk,bk->", "i8,i8->i32", '{ b = 0, k = "?" }', ""),
    ],
)
def test_no_warning(tables, pattern, types, sizes, more):
    assert warned(tables, pattern, types, sizes, more) == []


@pytest.mark.parametrize(
    ("formula", "types", "name"),
    [
        ("y[] = a[k] * b[k] + c[]", '{ a = "i8", b = "i8", c = "i8", y = "i16" }', "y"),
        ("let t[] = a[k] * b[k]; y[] = t[]", '{ a = "i8", b = "i8", y = "f32", t = "i16" }', "t"),
    ],
)
def test_the_advice_for_a_formula_names_what_to_widen(tables, formula, types, name):
    [warning] = warnings(tables.read(tables.formula(formula, types)))
    assert "the i16 sum of i8,i8 can overflow and wrap from k = 2" in warning
    assert f"so make {name} i64 in types" in warning
    assert not warnings(tables.read(tables.formula(formula, types.replace("i16", "i64"))))
