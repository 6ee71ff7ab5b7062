"""Random formulas, built as users build them, against NumPy."""

import ctypes
import itertools

import pytest

from formulas.algorithms import AlgorithmRow
from formulas.calling import check
from formulas.expressions import Call, Op, Reduction, walk
from formulas.forms import MATRIX_FUNCTIONS
from formulas.rows import Row
from helpers import HEAD, baseline_target, einsmith, native_target

ONE_TARGET = ("--target", baseline_target())
CI_SEED = 108  # the first from 30 on whose dozen algorithms have every form


def succeed(command, rows, folder, *options):
    table = "\n".join([HEAD, *(row.write(folder) for row in rows)])
    return einsmith(command, "-o", "out", *options, table=table, cwd=folder).stdout


@pytest.mark.parametrize(
    ("seed", "count", "options"),
    [
        (1, 6, ONE_TARGET),
        pytest.param(2, 16, ONE_TARGET, marks=pytest.mark.ci),
        pytest.param(2, 40, ONE_TARGET, marks=pytest.mark.full),
        pytest.param(3, 12, ("--target", "portable"), marks=pytest.mark.ci),
        pytest.param(4, 20, (), marks=pytest.mark.full),
    ],
)
def test_random_formulas_agree_with_numpy(tmp_path, seed, count, options):
    build_and_check([Row(seed, number) for number in range(count)], tmp_path, options)


@pytest.mark.parametrize(
    ("seed", "count", "options"),
    [
        pytest.param(5, 7, ONE_TARGET, marks=pytest.mark.ci),
        pytest.param(6, 40, ("--target", native_target()), marks=pytest.mark.full),
        pytest.param(7, 20, ("--target", "portable"), marks=pytest.mark.full),
    ],
)
def test_random_formulas_with_functions_agree_with_numpy(tmp_path, seed, count, options):
    rows = [Row(seed, number, functions=True) for number in range(count)]
    calls = {x.op for row in rows for s in row.statements for x in walk(s) if isinstance(x, Call)}
    assert len(calls) > 5
    build_and_check(rows, tmp_path, options)


def algorithms(seed, count):
    """The seed's first short rows. A long one can take a minute to plan and to compile."""
    rows = (AlgorithmRow(seed, number) for number in itertools.count())
    return list(itertools.islice((x for x in rows if len(x.formula) < 260), count))


@pytest.mark.parametrize(
    ("seed", "count", "options"),
    [
        pytest.param(CI_SEED, 12, ONE_TARGET, marks=pytest.mark.ci),
        pytest.param(24, 40, ("--target", native_target()), marks=pytest.mark.full),
        pytest.param(25, 20, ("--target", "portable"), marks=pytest.mark.full),
    ],
)
def test_random_algorithms_agree_with_numpy(tmp_path, seed, count, options):
    build_and_check(algorithms(seed, count), tmp_path, options)


@pytest.mark.ci
def test_the_algorithms_that_ci_builds_have_every_form():
    text = "\n".join(row.formula for row in algorithms(CI_SEED, 12))
    statements = ("for a {", "for b", "reversed", "require ")
    factors = ("where(", "delta(", "index(", "inf()", "argm", " in 0..", " in p", "/2", "%")
    assert [x for x in (*statements, *factors) if x not in text] == []
    assert sum(f"{x}(" in text for x in MATRIX_FUNCTIONS) >= 4


def build_and_check(rows, tmp_path, options):
    succeed("build", rows, tmp_path, "--shared", *options)
    library = ctypes.CDLL(str(tmp_path / "out" / "libt.so"))
    for row in rows:
        try:
            check(library, row)
        except AssertionError as error:
            pytest.fail(f"{error}\n{row.write(tmp_path)}")


@pytest.mark.full
@pytest.mark.parametrize("command", ["test", "bench"])
def test_the_vectors_and_the_plain_loops_agree_with_them_too(tmp_path, command):
    rows = [Row(2, number) for number in range(12)]
    printed = succeed(command, rows, tmp_path, *ONE_TARGET)
    assert {"test": "passed, 0 failed", "bench": "geometric mean"}[command] in printed


def test_the_rows_that_ci_builds_have_every_feature(tmp_path):
    rows = [Row(2, number) for number in range(40)]
    text = "".join(row.write(tmp_path) for row in rows)
    for word in (
        "let ",
        "+=",
        "-=",
        "beta",
        '"?"',
        "constants",
        "structure",
        "symmetric",
        "threads",
    ):
        assert word in text
    nodes = {type(node) for row in rows for s in row.statements for node in walk(s)}
    assert {Op, Reduction} <= nodes
    assert max(size for row in rows for size in row.fixed.values()) > 100
    assert any(len({x.dtype for x in row.operands.values()}) > 1 for row in rows)
