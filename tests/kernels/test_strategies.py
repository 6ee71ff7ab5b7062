"""Each of the planner's strategies is chosen for the kind of shape that it is for, and is right."""

import re

import pytest

from einsmith import targets
from einsmith.plan import format1
from einsmith.plan.ir.steps import Op, Prefetch, Tile, walk, weight
from einsmith.read.table import read_table
from helpers import HEAD, native_target, rest_in_ci, write_table
from kernels.strategy_rows import (
    AWKWARD,
    LARGE,
    MORE,
    NN,
    NT,
    PERMUTED,
    ROWS,
    SMALL,
    formula,
    save_constants,
)
from kernels.tables import KINDS, row, table
from schedules import Choice, given, planned, planner_for

TARGETS = ("avx2", "avx512", "neon")
OUTER, DOT = "outer-product micro-kernel", "dot-product micro-kernel"
SLP, GEMV, DRIVER = "SLP vectorisation", "multi-stream GEMV", "GEMM driver"
TRANSPOSE, THREE_LETTERS = "in-register transpose", "three-letter micro-kernel"
PREFETCHED, LANES = "prefetched transpose", "lane-block micro-kernel"


def on(name, **others):
    """The name of a row for each target: this one, unless another is given, or None for none."""
    names = dict.fromkeys(TARGETS, name) | others
    return {target: name for target, name in names.items() if name}


def statement(target, *children):
    return Choice("statement", *children, target=target)


def fused_loop(*children, along=given):
    return Choice("fused loop", *children, along=along, size=given)


# What a schedule must contain, and the row for each target. Without its dot-product extension
# NEON has no k-packing, and its vectors have just one width.
EXPECTED = [
    (Choice(OUTER, overrunning_rows=True), on("overrun", neon="overrun_3")),
    (Choice(OUTER, overlapping_tail=True), on("overlap", avx512="overlap_31")),
    (Choice(OUTER, narrower_tail=True), on("narrower", avx512="narrower_20", neon=None)),
    (Choice(OUTER, partial_tail=True), on("vecmat", avx512="long_rows", neon="vecmat_3")),
    (Choice(OUTER, packed=("b",)), on("transposed", avx512="transposed_16")),
    (Choice(OUTER, accumulators=given), on("vecmat", avx512="long_rows")),
    (Choice(LANES, unroll=given), on("narrow_products")),
    (Choice(LANES, lanes=lambda axes: "terms" in axes), {"avx512": "vecmat"}),
    (Choice(SLP), on("tiny_2", avx2="tiny")),
    (Choice(SLP, batch="b", items=given), on("across_batch")),
    (Choice(DOT, along="k"), on("matvec")),
    (
        Choice("column peeling", Choice(OUTER), Choice(DOT), along="n", columns=1),
        on("last_column", avx512="last_column_17", neon="last_column_f32"),
    ),
    (Choice(TRANSPOSE), on("transpose")),
    (Choice("terms in idle lanes", along="c", rows=given), on("least_of_pairs")),
    (Choice("terms in idle lanes", along="c", rows=given), on("centroids")),
    (Choice("k-packing", along="k", pairs=True), on("pairs", neon=None)),
    (Choice("k-packing", along="k", quads=True), {"avx512vnni": "quads", "neondot": "quads"}),
    (Choice("sequence", statement("part1"), statement("out")), on("chain")),
    (statement("out", Choice("empty sum")), on("empty")),
    (statement("y"), on("maybe_empty")),
    (Choice("shared loops", Choice(OUTER)), on("lean_5")),
    # Large sizes
    (Choice(DRIVER, along="n"), on("any_size")),
    (Choice(DRIVER, sum_over="k", kc=given), on("vast")),
    (Choice("k-packing", Choice(DRIVER)), on("grid", neon=None) | {"neondot": "grid"}),
    (Choice("separate epilogue", sums_in="scratch"), on("halves")),
    (Choice(PREFETCHED, along="i"), on("big_transpose")),
    (Choice(PREFETCHED, along="i"), on("reversed_axes")),
    (Choice(SLP, items=given), on("grey_to_rgb", avx512=None, neon=None)),
    (Choice(SLP, items=given), on("mirror_image", neon=None)),
    (Choice(DRIVER, scaled=True), on("schur")),
    (Choice("grouped GEMM driver", scaled=True), on("scaled_contraction")),
    (Choice("blocking", along="k", size=8), on("streams")),
    (Choice("blocking", along="m", size=96), on("tall")),
    (Choice("threads", along="b"), on("batches")),
    (Choice("threads", Choice(GEMV, Choice(DOT)), along="m"), on("rows")),
    (Choice(GEMV), on("long_streams")),
    (fused_loop(Choice(DRIVER), along=lambda letter: letter in ("i", "l")), on("long_chain")),
    # Permuted operands, and run-time strides
    (Choice("grouped GEMM driver", along=("d", "c"), sum_over=("f", "e")), on("four_index")),
    (Choice(THREE_LETTERS, along="j", rows="i", columns="b"), on("short_rows")),
    (Choice(THREE_LETTERS, along="b"), on("batch_last")),
    (Choice("separate epilogue", Choice(OUTER, along="n")), on("batch_last_in_output")),
    (Choice("transposed block", Choice(THREE_LETTERS)), on("batch_first_in_one")),
    (Choice("transposed block", Choice(DOT)), on("trace", neon=None)),
    (Choice("transposed block", Choice(OUTER, along="j")), on("across")),
    (Choice("unit strides", of=("x", "y")), on("increments")),
    # Symmetry, gathers and padding
    (Choice("sequence", Choice("lower triangle"), Choice("mirror")), on("gram")),
    (Choice("loop", along="t"), on("gather", avx512=None)),
    (Choice("out of bounds"), on("beyond")),
    (Choice("input tile", Choice(OUTER, along="o")), on("convolution")),
    (
        Choice("input tile", Choice(DRIVER, Choice("packed panel"))),
        on("deep_convolution"),
    ),
    (Choice("border peeling", along="i"), on("filter")),
    # Constants
    (
        Choice(DRIVER, Choice("widened input tile", Choice("quantised GEMM", along="o"))),
        on("quantised", neon=None) | {"neondot": "quantised"},
    ),
    (Choice("prepacked constant", operand="a", layout="f32[k,n]"), on("weights")),
    (Choice("unrolled SpMM", along="n"), on("few_entries")),
    (Choice("CSR SpMM", along="n", rows=given), on("many_entries")),
    (Choice("staging through scratch", operands=2), on("sparse_on_the_right")),
    (
        Choice("finiteness test", Choice("vector-blocked SpMM", along="m")),
        on("triangular", avx512=None),
    ),
    (Choice("finiteness test", Choice("vector-blocked CSR SpMM", along="m")), on("block_sparse")),
    (Choice("changed rows", start=3, stop=6), on("partly_changed")),
    (Choice("identity"), on("unchanged")),
    (Choice("densified operand", operand="S"), on("with_zeros")),
]
CASES = [
    pytest.param(choice, name, target, id=f"{choice.strategy}-{name}-{target}")
    for choice, names in EXPECTED
    for target, name in names.items()
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One with the rows' constants in it."""
    path = tmp_path_factory.mktemp("strategies")
    save_constants(path)
    return path


@pytest.mark.parametrize(("choice", "name", "target"), CASES)
def test_the_strategy_is_chosen(folder, choice, name, target):
    for function in planned(folder, ROWS[name], target):
        assert choice.is_in(function.schedule), function.schedule.key


def test_every_strategy_and_every_row_is_expected_somewhere():
    def strategies(choices):
        return {x for choice in choices for x in (choice.strategy, *strategies(choice.children))}

    assert strategies(choice for choice, _ in EXPECTED) >= set(format1._TEMPLATES)
    assert {name for _, names in EXPECTED for name in names.values()} == set(ROWS)


@pytest.mark.parametrize("target", TARGETS)
def test_a_gemv_that_is_known_to_be_large_has_no_fallback(folder, target):
    [function] = planned(folder, ROWS["long_streams"], target)
    assert (function.schedule.strategy, function.schedule.children) == (GEMV, ())


@pytest.mark.parametrize("target", TARGETS)
def test_a_chain_computes_its_intermediate_first(folder, target):
    [function] = planned(folder, ROWS["chain"], target)
    assert [x.parameters["target"] for x in function.schedule.children] == ["part1", "out"]


@pytest.mark.ci
def test_small_strategies_are_right(einsmith):
    assert " 0 failed" in einsmith("test", "".join(SMALL.values()))


@pytest.mark.parametrize(
    "targets",
    [
        pytest.param(("--target", native_target()), marks=pytest.mark.ci, id="native"),
        pytest.param((), marks=pytest.mark.full, id="default"),
    ],
)
def test_large_strategies_are_right(einsmith, targets):
    assert " 0 failed" in einsmith("test", "".join(LARGE.values()), *targets)


@pytest.mark.ci
def test_permuted_operands_are_right(einsmith):
    assert " 0 failed" in einsmith("test", "".join(PERMUTED.values()), "--target", native_target())


def stencil(length):
    return formula(
        "stencil", "v[i] = u[i-1] - u[i+1]", {"i": length}, shapes={"u": ["i"]}, fill={"u": 0}
    )


@pytest.mark.ci
def test_awkward_shapes_are_right(einsmith):
    rows = (
        "".join(AWKWARD.values())
        + row("tiny_items", "bik,bk->bi", b="?", i=3, k="?")
        + formula(
            "short_sums",
            "D[i,j] = (X[i,k] - Y[j,k]) * (X[i,k] - Y[j,k])",
            dict.fromkeys("ijk", "?"),
        )
        + row("updated_rows", "bi,bj->bij", "f32", "accumulate = true", b="?", i="?", j="?")
        + row("across_the_batch", "ikb,kjb->ijb", "c64", i="?", j=9, k=8, b="?")
        + stencil("?")
    )
    assert " 0 failed" in einsmith("test", rows, "--target", native_target())


def tiles_of(folder, text, target):
    [function] = planned(folder, text, target)
    return [step for step in walk(function.body) if isinstance(step, Tile)]


@pytest.mark.parametrize(
    ("pattern", "width"), [("bik,bk->bi", 0), ("ibk,jbk->bij", 0), ("bk->b", 32), ("bk,k->b", 32)]
)
def test_tiny_run_time_items_get_narrower_tiles_across_the_batch(folder, pattern, width):
    tiles = tiles_of(folder, row("items", pattern), "avx512")
    assert any(tile.columns[0].width == width and tile.rows >= 4 for tile in tiles)


@pytest.mark.parametrize(("length", "kept"), [(64, False), (64000, True)])
def test_a_long_stream_of_stores_keeps_its_order(folder, length, kept):
    [tile] = tiles_of(folder, row("stream", "i,i->i", i=length), "avx2")
    assert any(isinstance(x, Op) and x.word == "as_written" for x in tile.stores) == kept


@pytest.mark.parametrize(("length", "prefetches"), [(3000, False), (64000, True)])
def test_a_stencil_past_the_first_cache_prefetches(folder, length, prefetches):
    [function] = planned(folder, stencil(length), "avx2")
    assert any(isinstance(step, Prefetch) for step in walk(function.body)) == prefetches


@pytest.mark.full
def test_the_other_strategies_are_right(einsmith, tmp_path):
    save_constants(tmp_path)
    assert " 0 failed" in einsmith("test", "".join(MORE.values()), "--target", native_target())


@pytest.mark.ci
def test_large_products_need_no_heap(einsmith, run):
    text = f"{HEAD}heap = false\n{row('any_size', NT, 'f64')}"
    assert " 0 failed" in einsmith("test", text)
    einsmith("build", text, "-o", "out")
    assert "malloc" not in run("nm", "out/libt.a")


@pytest.mark.parametrize("pattern", [NN, NT, "mk,k->m", "k,kn->n", "mn->nm", "mn,mn->mn"])
def test_code_does_not_grow_with_the_sizes(tmp_path, pattern):
    letters = set(pattern) & set("mnk")
    rows = (row(f"k{n}", pattern, **dict.fromkeys(letters, n)) for n in (64, 4096, 1 << 20))
    weights = [weight(function.body) for function in planned(tmp_path, "".join(rows), "avx2")]
    assert max(weights) < 400


@pytest.mark.parametrize("target", rest_in_ci(targets.known(), "avx512", "neon", "cortex_m0"))
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [10, pytest.param(150, marks=pytest.mark.full)])
def test_every_row_has_a_schedule_of_bounded_size(tmp_path, target, kind, rows):
    functions = planned(tmp_path, table(kind, f"plans {target}", rows), target)
    assert max(function.stack_bytes for function in functions) < 256 * 1024
    assert max(weight(function.body) for function in functions) < 40000


def test_a_long_chain_does_not_repeat_its_work(tmp_path):
    sizes = dict.fromkeys("abcdefg", 4096)
    text = row("chain", "ab,bc,cd,de,ef,fg->ag", **sizes) + row(
        "one", "ab,bc->ac", a=4096, b=4096, c=4096
    )
    library = read_table(write_table(tmp_path, text))
    planner = planner_for(library, "avx2")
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
    text = f'{HEAD}rules = "{rules}"\n' + "".join(rows)
    for target in ("sse2", "avx2", "neon"):
        for function in planned(tmp_path, text, target):
            chosen = function.schedule.parameters
            assert re.fullmatch(r"\w+x\d+", chosen["type"]) and "along" in chosen, chosen
    assert " 0 failed" in einsmith("test", text)


@pytest.mark.ci
def test_scalar_loops_over_run_time_strides_stay_in_bounds(einsmith):
    assert " 0 failed" in einsmith("test", row("complex", NN, "c64"), "--target", "portable")
