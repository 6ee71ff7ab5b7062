"""Each of the planner's strategies is chosen for the kind of shape that it is for, and is right."""

import re

import pytest

from einsmith import targets
from einsmith.plan.ir.steps import weight
from einsmith.plan.planner import Planner
from einsmith.read.table import read_table
from kernels.tables import KINDS, row, table

ADD, THREADS = "accumulate = true", "threads = true"
NN, NT = "mk,kn->mn", "mk,nk->mn"

# What the plan for AVX2 must say, and a row.
SMALL = {
    "rows overrun": row("overrun", NN, extra=ADD, m=5, n=5, k=5),
    "overlapping tail": row("overlap", NN, extra=ADD, m=15, n=15, k=15),
    "narrower tail": row("narrower", NN, m=12, n=12, k=12),
    "b packed": row("transposed", NT, m=7, n=7, k=7),
    "by shuffles": row("tiny", NN, m=4, n=4, k=4),
    "of b at a time": row("across_batch", "bmk,bk->bm", b="?", m=3, k=3),
    "dot products folded": row("matvec", "mk,k->m", "f64", m=15, k=15),
    r"in \d sums": row("vecmat", "k,kn->n", k=48, n=5),
    "the last 1 of n": row("last_column", NN, "f64", m=9, n=13, k=16),
    "transposed in patches": row("transpose", "ij->ji", i=19, j=13),
    "k in pairs": row("pairs", NN, "u8,i8->i32", m=9, n=9, k=7),
    r"part1 by .*; out by": row("chain", "ij,jk,kl->il", i=3, j=9, k=9, l=9),
}
LARGE = {
    "shared strips": row("any_size", NN),
    "packed in blocks": row("vast", "km,nk->mn", "f64", ADD, m=771, n=770, k=300),
    "summed in scratch": row("halves", NN, "f16"),
    "blocks of 64 along": row("big_transpose", "ij->ji", "f64"),
    "blocks of 8 along k": row("streams", "k,kn->n"),
    "blocks of 96 along m": row("tall", NN, m="?", n=40, k=9),
    "threads along b": row("batches", "bmk,bkn->bmn", extra=THREADS, b="?", m=8, n=8, k=8),
    "threads along m": row("rows", "mk,k->m", extra=THREADS),
    "rows far apart$": row("long_streams", "mk,k->m", "bf16,f32->f32", ADD, m=1003, k=301),
    "when large": row("grid", NT, "i8,i8->i32", THREADS),
    r"blocks of \d+ along [il]; blocks": row("long_chain", "ij,jk,kl->il", "f64"),
}


def planned(tmp_path, text, target):
    (tmp_path / "t.toml").write_text(
        text if "[library]" in text else f'[library]\nname="t"\n{text}'
    )
    library = read_table(tmp_path / "t.toml")
    planner = Planner.of(targets.known()[target], library)
    return [planner.function(kernel) for kernel in library.kernels]


@pytest.mark.parametrize(("phrase", "text"), (SMALL | LARGE).items(), ids=list(SMALL | LARGE))
def test_the_strategy_is_chosen(tmp_path, phrase, text):
    [function] = planned(tmp_path, text, "avx2")
    assert re.search(phrase, function.label), function.label


def test_small_strategies_are_right(einsmith):
    assert " 0 failed" in einsmith("test", "".join(SMALL.values()))


@pytest.mark.ci
def test_large_strategies_are_right(einsmith):
    assert " 0 failed" in einsmith("test", "".join(LARGE.values()))


@pytest.mark.ci
def test_large_products_need_no_heap(einsmith, run):
    text = f'[library]\nname = "t"\nheap = false\n{row("any_size", NT, "f64")}'
    assert " 0 failed" in einsmith("test", text)
    einsmith("build", text, "-o", "out")
    assert "malloc" not in run("nm", "out/libt.a")


@pytest.mark.parametrize("pattern", [NN, NT, "mk,k->m", "k,kn->n", "mn->nm", "mn,mn->mn"])
def test_code_does_not_grow_with_the_sizes(tmp_path, pattern):
    letters = set(pattern) & set("mnk")
    rows = (row(f"k{n}", pattern, **dict.fromkeys(letters, n)) for n in (64, 4096, 1 << 20))
    weights = [weight(function.body) for function in planned(tmp_path, "".join(rows), "avx2")]
    assert max(weights) < 400


@pytest.mark.parametrize("target", targets.known())
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [10, pytest.param(150, marks=pytest.mark.full)])
def test_every_row_has_a_plan_of_bounded_size(tmp_path, target, kind, rows):
    functions = planned(tmp_path, table(kind, f"plans {target}", rows), target)
    assert max(function.stack_bytes for function in functions) < 256 * 1024
    assert max(weight(function.body) for function in functions) < 40000


def test_a_long_chain_does_not_repeat_its_work(tmp_path):
    sizes = dict.fromkeys("abcdefg", 4096)
    text = row("chain", "ab,bc,cd,de,ef,fg->ag", **sizes) + row(
        "one", "ab,bc->ac", a=4096, b=4096, c=4096
    )
    (tmp_path / "t.toml").write_text(f'[library]\nname = "t"\n{text}')
    library = read_table(tmp_path / "t.toml")
    planner = Planner.of(targets.known()["avx2"], library)
    chain, one = (planner.candidates(kernel)[0].cycles for kernel in library.kernels)
    assert chain < 5 * 4 * one


@pytest.mark.ci
@pytest.mark.usefixtures("on_x86")
def test_corner_cases_are_right(einsmith):
    every = 'op = "lt"\nreduce = "min"'
    rows = [
        row("crowded_tail", "ji" + ",ij" * 14 + "->ij", i=16, j=11),
        row("empty_truth", "ij,ij->i", extra=every, i=9, j=0),
        row("maybe_empty_truth", "ij,ij->i", "i64,u64", every, i=3, j="?"),
        row("complex_count", "ij,j->i", "c128,c128->c128", 'op = "lt"', i=2, j=3),
        row("LP64", "i->", i=3),  # _LP64 is a macro
    ]
    assert " 0 failed" in einsmith("test", "".join(rows), "--target", "sse2", "--target", "avx2")


@pytest.mark.parametrize(
    "rules",
    [pytest.param("numpy", marks=pytest.mark.ci), pytest.param("scilab", marks=pytest.mark.full)],
)
def test_division_is_vectorised_and_right(einsmith, tmp_path, rules):
    dtypes = ["i8", "u8", "i16", "u16", "i32", "u32", "c128", *["c64"] * (rules == "numpy")]
    rows = [row(t, "i,i->i", f"{t},{t}->{t}", 'op = "div"', i=333) for t in dtypes]
    if rules == "numpy":
        rows += [
            row(op, "ij,j->i", "c64", f'op = "{op}"\nreduce = "{op}"', i=9, j=7)
            for op in ("min", "max")
        ]
    text = f'[library]\nname = "t"\nrules = "{rules}"\n' + "".join(rows)
    for target in ("sse2", "avx2", "neon"):
        assert all(re.match(r"\w+x\d+ along", f.label) for f in planned(tmp_path, text, target))
    assert " 0 failed" in einsmith("test", text)


def test_scalar_loops_over_run_time_strides_stay_in_bounds(einsmith):
    assert " 0 failed" in einsmith("test", row("complex", NN, "c64"), "--target", "portable")
