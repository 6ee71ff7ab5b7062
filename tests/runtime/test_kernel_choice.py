"""Which kernels a plan takes, and what a table's [dispatch] section makes the library hold."""

from random import Random

import numpy as np
import pytest

from einsmith import targets
from einsmith.api.catalogue import catalogue
from einsmith.build.pipeline import units
from einsmith.cli.check import read_type
from einsmith.read.table import read_table
from helpers import HEAD, stdout_of
from runtime.cases import compare, compare_many, einsum_case, expected, values
from runtime.harness import DTYPES

ROWS = """heap = false
[dispatch]
types = ["i8", "f32", "f64"]
ops = ["einsum", "matmul", "add", "sub"]
[kernel]
adds = { pattern = "mk,kn->mn", types = "f64", accumulate = true }
widens = { pattern = "mk,kn->mn", types = "i8,i8->i32" }
tropical = { pattern = "mk,kn->mn", types = "f64", op = "add", reduce = "min" }
any = { pattern = "mk,kn->mn", types = "f32" }
tall = { pattern = "mk,kn->mn", types = "f32", sizes = { m = "?", k = 3, n = 3 } }
block = { pattern = "xy,yz->xz", types = "f32", sizes = { x = [2, 3, 5], y = [2, 3], z = "y" } }
next = { pattern = "i,j->ij", types = "f32", sizes = { i = "?", j = "i+1" } }
chain = { pattern = "ij,jk,lk->il", types = "f64", sizes = { i = 2, j = 2, k = 2, l = 2 } }
minus = { pattern = "ij,j->ij", types = "f32,f64", op = "sub" }
trace = { pattern = "ii->", types = "f64" }
scalars = { pattern = ",->", types = "i8" }
"""


def arrays(text):
    types, random = map(read_type, text.split()), Random(text)
    return [values(random, x.shape, DTYPES[x.dtype.name]) for x in types]


def assert_takes(built, expr, inputs, kernels):
    assert built.kernels(expr, inputs) == kernels.split()
    found = built.eval(expr, inputs)
    assert np.array_equal(found, expected(expr, inputs, found.dtype))


@pytest.mark.parametrize(
    ("expr", "types", "kernels"),
    [
        ("ab,bc->ac", "f32[5,3] f32[3,3]", "t_block_x5_y3"),
        ("Qb,bZ", "f32[2,2] f32[2,2]", "t_block_x2_y2"),
        ("matmul", "f32[3,2] f32[2,2]", "t_block_x3_y2"),
        ("matmul", "f32[4,3] f32[3,3]", "t_tall"),
        ("matmul", "f32[4,5] f32[5,5]", "t_block"),
        ("matmul", "f32[4,5] f32[5,6]", "t_any"),
        ("ab,bc->ca", "f32[2,2] f32[2,2]", "matmul_f32"),
        ("ab,bc->ac", "f32[2,1] f32[2,2]", "matmul_f32"),
        ("matmul", "f64[2,2] f64[2,2]", "matmul_f64"),
        ("matmul", "i8[2,2] i8[2,2]", "matmul_u8"),
        ("a,b", "f32[3] f32[4]", "t_next"),
        ("a,b", "f32[3] f32[5]", "mul_f32"),
        ("ab,bc,dc", "f64[2,2] f64[2,2] f64[2,2]", "t_chain"),
        ("sub", "f32[2,3] f64[3]", "t_minus"),
        ("add", "f32[2,3] f64[3]", "add_f64"),
        ("sub", "f64[2,3] f32[3]", "sub_f64"),
        ("aa", "f64[7,7]", "t_trace"),
        (",", "i8[] i8[]", "t_scalars"),
    ],
)
def test_the_most_specialised_row_that_fits(library, expr, types, kernels):
    assert_takes(library("rows", ROWS), expr, arrays(types), kernels)


def test_a_row_takes_only_dense_operands(library):
    built, (a, b) = library("rows", ROWS), arrays("f32[2,2] f32[2,2]")
    assert_takes(built, "matmul", [a.T, b], "matmul_f32")
    assert built.kernels("matmul", [a, b], np.zeros((2, 3), "f")[:, :2]) == ["matmul_f32"]


def test_without_a_heap_nothing_calls_malloc(library):
    built, random = library("rows", ROWS), Random(0)
    assert "malloc" not in stdout_of("nm", *built.objects).split()
    assert compare(built, random, "ij,jk,kl", arrays("f64[90,80] i8[80,70] f32[70,99]"))
    compare_many(built, random, einsum_case, 300, 500, ("i8", "f32", "f64"))


@pytest.mark.parametrize(
    ("expr", "types", "kernels"),
    [
        ("km,nk->nm", "f32[30,40] f32[50,30]", "matmul_f32"),
        ("acbd,dfce->afbe", "f64[3,4,5,6] f64[6,7,4,8]", "matmul_f64"),
        ("acbd,dfce->afbe", "f64[5,6,7,8] f64[8,7,6,9]", "contraction_f64"),
        ("acbd,dfce->afbe", "i32[5,6,7,8] i32[8,7,6,9]", "matmul_u32"),
        ("bhqd,bkhd->bqhk", "c64[2,3,9,8] c64[2,7,3,8]", "matmul_c64"),
        ("matmul", "f16[9,8] f16[8,7]", "matmul_f16_f16_f32"),
        ("matmul", "f32[9,8] bf16[8,7]", "matmul_f32_bf16_f32"),
        ("matmul", "u8[9,8] i8[8,7]", "matmul_u16"),
        ("matmul", "f64[9,8] f64[8]", "matvec_f64"),
        ("i,ij", "f32[9] f32[9,8]", "vecmat_f32"),
        ("ij,ij", "f32[9,8] f32[9,8]", "dot_f32"),
        ("ij,ij->i", "f32[9,8] f32[9,8]", "row_dots_f32"),
        ("ijb,jkb->ikb", "f32[3,3,50] f32[3,3,50]", "column_dots_f32"),
        ("ij->j", "i64[9,8]", "column_sums_u64_accumulate"),
        ("ij->ji", "f32[9,8]", "transpose_u32"),
        ("gt", "f32[9,40] f32[]", "lt_f32_scalar_left"),
        ("add", "f32[0] f32[0]", ""),
        # A good order never forms a product of matrices that a vector can avoid.
        ("ij,jk,kl,l", "f32[9,9] f32[9,9] f32[9,9] f32[9]", "matvec_f32 " * 3),
        ("kl,ij,jk,i", "f32[9,9] f32[9,9] f32[9,9] f32[9]", "vecmat_f32 " * 3),
        ("ab,bc,cd,de,ef,fg,gh,hi,ij,j", "f64[4,4] " * 9 + "f64[4]", "matvec_f64 " * 9),
        ("ij,jk->", "f32[20,20] f32[20,20]", "column_sums_f32 row_sums_f32 dot_f32"),
    ],
)
def test_general_kernels(numpy_rules, expr, types, kernels):
    inputs = arrays(types)
    assert numpy_rules.kernels(expr, inputs) == kernels.split()
    assert len(inputs) > 5 or compare(numpy_rules, Random(0), expr, inputs)


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_short_floats_round_once(numpy_rules, name):
    ones = np.ones((3, 2, 2500), DTYPES[name])[:, ::-1]
    numpy_rules.heap_limit.value = 0
    for expr in ("ijk->i", "ijk,ijk->i", "ijk,ljk->il", "ijk,ijk,ijk->i"):
        found = numpy_rules.eval(expr, [ones] * (expr.count(",") + 1))
        assert (found == np.array(5000.0).astype(found.dtype)).all()


def test_rules_that_widen_reach_the_paired_kernels(library, tmp_path):
    rules = tmp_path / "widening.toml"
    rules.write_text(
        'extends = "numpy"\n[[rule]]\nops = ["matmul"]\nevery = ["i8", "u8"]\ntype = "i32"\n'
    )
    table = f'rules = "{rules}"\n[dispatch]\ntypes = ["i8", "u8"]\nops = ["matmul"]\n'
    built = library("widening", table)
    a, b = np.full((5, 301), 255, np.uint8), np.full((301, 7), -128, np.int8)
    assert built.kernels("matmul", [a, b]) == ["matmul_u8_i8_i32"]
    assert (built.eval("matmul", [a, b]) == 255 * -128 * 301).all()


def read(tmp_path, text):
    (tmp_path / "table.toml").write_text(HEAD + text)
    return read_table(tmp_path / "table.toml")


def test_dispatch_limits_what_is_generated(tmp_path):
    names = catalogue(read(tmp_path, '[dispatch]\ntypes = ["i32"]\nops = ["and"]')).kernels
    assert {name for name in names if not name.startswith(("copy", "transpose", "gather"))} == {
        "and_u32"
    }


def test_a_table_without_dispatch_has_none_of_it(tmp_path):
    table = read(tmp_path, '[kernel.k]\npattern = "mk,kn->mn"\ntypes = "f32"')
    files = units(table, targets.expand(["portable"]))
    assert not any("runtime/" in x.source or "_any_" in x.source for x in files)
    assert not any("DECLARE_API" in x.source for x in files)
