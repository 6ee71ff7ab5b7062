"""Order, CSE, fusion and refusals, in the schedules and summaries of formulas."""

import re
from itertools import permutations
from pathlib import Path

import pytest

from einsmith.errors import InputError
from einsmith.paths import ROOT
from einsmith.plan.ir.steps import Loop, Prefetch, Scratch, walk
from einsmith.plan.lower.summary import summary
from einsmith.read.table import read_table
from helpers import STRICT_C11, STRICT_CFLAGS, einsmith, run, write_table
from schedules import Choice, planner_for


@pytest.fixture
def row(tmp_path):
    """Reads a formula, with sizes such as "i=4 n=?" and other keys, as a library of one row."""

    def read(formula, sizes, keys=""):
        given = re.sub(r"=([?a-z]\w*)", r'="\1"', sizes).replace(" ", ", ")
        head = '[kernel.f]\ntypes = "f32"\n'
        text = f'{head}formula = """{formula}"""\nsizes = {{ {given} }}\n{keys}'
        return read_table(write_table(tmp_path, text))

    return read


def multiplications(library):
    return summary(library.kernels[0]).operations.multiplications


def function(library):
    return planner_for(library, "avx2").function(library.kernels[0])


def steps(library):
    return list(walk(function(library).body))


def scratch(library):
    return [step.count for step in steps(library) if isinstance(step, Scratch)]


def test_a_chain_ending_in_a_vector_goes_from_the_right(row):
    library = row("y[i] = A[i,j] * B[j,k] * C[k,l] * x[l]", "i=20 j=30 k=40 l=50")
    assert summary(library.kernels[0]).lines == ["y[i] = A[i,j] * (B[j,k] * (C[k,l] * x[l]))"]
    assert multiplications(library) == 40 * 50 + 30 * 40 + 20 * 30


def test_the_order_is_the_best_however_the_factors_are_written(row):
    factors = ["A[a,b]", "B[b,c]", "C[c,d]", "D[d,e]"]
    best = 2 * 70 * 80 + 2 * 80 * 90 + 100 * 2 * 90
    for order in list(permutations(factors))[::5]:
        library = row(f"y[a,e] = {' * '.join(order)}", "a=100 b=2 c=70 d=80 e=90")
        assert multiplications(library) == best


def test_thirty_factors_still_get_a_good_order(row):
    factors = " * ".join(f"M{n}[i{n},i{n + 1}]" for n in (*range(0, 29, 2), *range(1, 29, 2)))
    library = row(f"y[i0] = {factors} * x[i29]", " ".join(f"i{n}=16" for n in range(30)))
    assert multiplications(library) == 29 * 16 * 16


def test_sparsity_changes_the_order(row, tmp_path):
    formula, sizes = "y[i,l] = A[i,j] * B[j,k] * C[k,l]", "i=40 j=40 k=40 l=30"
    assert "(B[j,k] * C[k,l])" in summary(row(formula, sizes).kernels[0]).lines[0]
    entries = "".join(f"{n} {n}\n" for n in range(1, 41))
    header = "%%MatrixMarket matrix coordinate pattern general\n40 40 40\n"
    (tmp_path / "diagonal.mtx").write_text(header + entries)
    library = row(formula, sizes, 'structure = { A = "diagonal.mtx", B = "diagonal.mtx" }')
    assert "(A[i,j] * B[j,k])" in summary(library.kernels[0]).lines[0]
    assert multiplications(library) == 40 + 40 * 30


def test_ones_and_the_upper_triangle_cost_no_multiplication(row, tmp_path):
    header = "%%MatrixMarket matrix coordinate real general\n3 3 4\n"
    (tmp_path / "A.mtx").write_text(header + "1 1 1\n2 2 -1\n3 3 1\n1 3 0.5\n")
    assert multiplications(row("y[i] = A[i,j] * x[j]", "i=3 j=3", 'constants.A = "A.mtx"')) == 1
    gram = row("G[i,j] = A[i,k] * A[j,k]", "i=8 j=8 k=5", 'symmetric = ["G"]')
    assert multiplications(gram) == 36 * 5


def test_what_statements_share_is_computed_once_under_any_lettering(row):
    formula = "p[i] = A[i,j] * B[j,k] * x[k]\nq[l] = x[n] * C[l,m] * B[m,n]"
    library = row(formula, "i=4 j=8 k=30 l=5 m=8 n=30")
    assert multiplications(library) == 8 * 30 + 4 * 8 + 5 * 8


def test_it_is_computed_again_once_an_operand_has_changed(row):
    formula = "p[i] = A[i,j] * x[j]\nx[j] = x[j] + 1\nq[i] = A[i,j] * x[j]"
    assert multiplications(row(formula, "i=4 j=8")) == 2 * 4 * 8


def test_a_common_factor_is_taken_out(row):
    library = row("y[i] = A[i,j] * x[j] - A[i,j] * B[j,k] * u[k]", "i=50 j=40 k=3")
    assert multiplications(library) == 50 * 40 + 40 * 3


def test_sums_and_scaling_need_no_scratch(row):
    formula = "y[m,n] = max(alpha * add(k: A[m,k] * B[k,n]) + b[n], 0) + beta * y[m,n]"
    assert scratch(row(formula, "m=? n=32 k=16")) == []


def test_statements_over_a_batch_share_a_loop_and_hold_one_item(row):
    formula = "let t[e,i,j] = D[i,a] * u[e,a,j]\nw[e,i,j] = D[a,i] * t[e,a,j] + t[e,j,i]"
    library = row(formula, "e=? i=24 j=24 a=24")
    assert max(scratch(library)) == 24 * 24
    assert len([s for s in steps(library) if isinstance(s, Loop) and "_e" in s.counter]) == 1
    assert any(isinstance(step, Prefetch) for step in steps(library))


@pytest.mark.parametrize(
    ("formula", "sizes", "cause"),
    [
        ("x[i] = A[i,j] * x[j]", "i=? j=i", "updating x in place .* run-time size of j"),
        ("P[i,j] = P[j,i]", "i=? j=i", "updating P in place .* run-time size of"),
        ("P[i,j] = P[j,i]", "i=2000 j=i", "updating P in place .* over 2,097,152 bytes"),
        (
            "let t[i] = x[i] * x[i]\nx[i] = add(j: t[j] * A[i,j]) + t[i]",
            "i=? j=i",
            "updating x in place",
        ),
    ],
)
def test_an_update_that_needs_growing_scratch_is_refused(row, formula, sizes, cause):
    with pytest.raises(InputError, match=rf"t\.toml:3: kernel\.f: {cause}"):
        steps(row(formula, sizes))


def test_hundreds_of_temporaries_in_a_row_need_little_scratch(row):
    lets = "".join(f"let t{n + 1}[i] = max(3 * t{n}[i], 1)\n" for n in range(150))
    assert sum(scratch(row(f"{lets}y[i] = t150[i]", "i=?"))) <= 4096


def test_a_long_sum_does_not_hold_all_its_terms_at_once(row):
    terms = " + ".join(f"max(x[i], {n})" for n in range(40))
    assert len(scratch(row(f"y[i] = {terms}", "i=1000"))) <= 12


def test_blocks_are_not_thin_where_each_reads_a_large_operand(row):
    layer = "y[n,c] = V[c,o] * max(add(i: W[o,i] * x[n,i]), 0)"
    loops = (s for s in steps(row(layer, "n=? o=1024 i=784 c=10")) if isinstance(s, Loop))
    assert next(loops).step >= 16
    update = "C[m,n] = alpha * A[m,k] * B[k,n] + beta * C[m,n]"
    loops = (s for s in steps(row(update, "m=1024 n=1024 k=1024")) if isinstance(s, Loop))
    assert next(loops).step >= 64


def test_what_no_item_of_a_batch_changes_is_computed_before_its_loop(row):
    formula = "let t[e,i] = A[i,j] * B[j,k] * x[e,k]\ny[e,i] = t[e,i] * t[e,i]"
    library = row(formula, "e=? i=9 j=8 k=30")
    before, loop = function(library).schedule.children
    assert Choice("statement", target="fixed1").matches(before)
    assert Choice("fused loop", along="e").matches(loop)


def test_huge_sparse_operators_are_never_filled_in(row, tmp_path):
    header = "%%MatrixMarket matrix coordinate real general\n9000 9000 2\n"
    (tmp_path / "S.mtx").write_text(header + "1 2 0.5\n2 9000 3\n")

    def read(formula):
        return row(formula, "i=9000 j=i" + " k=i" * ("k" in formula), 'constants.S = "S.mtx"')

    assert multiplications(read("y[i] = (S[i,j] - S[j,i]) * x[j]")) == 4
    chain = summary(read("y[k] = S[k,i] * S[i,j] * x[j]").kernels[0])
    assert chain.lines == ["y[k] = S[k,i] * (S[i,j] * x[j])"]
    # Where its zeros are needed, they are written into scratch, a block at a time.
    assert 0 < max(scratch(read("y[i] = max(j: S[i,j] + x[j])"))) <= 9000


def test_explain_prints_the_order_and_the_counts(row, tmp_path):
    row("y[i] = A[i,j] * B[j,k] * x[k] + b[i]", "i=2 j=3 k=4")
    options = ("--target", "portable")
    printed = einsmith("explain", "t.toml", *options, cwd=tmp_path, CFLAGS=STRICT_CFLAGS).stdout
    assert "y[i] = A[i,j] * (B[j,k] * x[k]) + b[i]\n" in printed
    assert re.search(r"\b18 multiplications\D+15 other", printed)


def test_the_filter_of_the_workloads_needs_under_2000_multiplications(shared):
    library = read_table(shared / "workloads/formulas/ekf24.toml")
    assert 1347 <= multiplications(library) <= 2000


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(["--target", "portable"], marks=pytest.mark.ci),
        pytest.param([], marks=pytest.mark.full),
    ],
)
def test_awkward_rows_pass_their_vectors(tmp_path, options):
    table = Path(__file__).with_name("awkward.toml")
    result = einsmith("test", table, *options, cwd=tmp_path, CFLAGS=STRICT_CFLAGS)
    assert " passed, 0 failed" in result.stdout


@pytest.fixture
def example(tmp_path):
    """Builds and runs an example, and gives the numbers that it prints."""

    def numbers(name):
        folder = ROOT / "examples" / name
        einsmith("build", folder / f"{name}.toml", "-o", ".", cwd=tmp_path, CFLAGS=STRICT_CFLAGS)
        sources = (folder / "main.c", f"lib{name}.a")
        run("cc", *STRICT_C11, "-O2", "-I.", *sources, "-o", "main", cwd=tmp_path)
        return list(map(float, re.findall(r"\d[\d.e-]*\d", run("./main", cwd=tmp_path).stdout)))

    return numbers


@pytest.mark.ci
def test_the_kalman_filter_beats_its_fixes_and_knows_its_error(example):
    raw, filtered, expected, surprise = example("kalman")
    assert filtered < raw / 8
    assert filtered == pytest.approx(expected, rel=0.4)
    assert surprise == pytest.approx(1, abs=0.1)


@pytest.mark.ci
def test_the_spectral_solver_finds_the_exact_answer(example):
    nodes, iterations, error = example("spectral")
    assert (nodes, iterations < 100, error < 1e-13) == (13**3, True, True)


def test_the_two_zeros_are_different_literals(tmp_path):
    rows = """[kernel.k]
formula = "y[i] = x[i] / 0.0; z[i] = x[i] / -0.0"
types = "f32"
sizes = { i = 5 }
"""
    said = einsmith("test", "--target", "portable", table=rows, cwd=tmp_path).stdout
    assert " 0 failed" in said
