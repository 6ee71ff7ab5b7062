"""Every matrix function against LAPACK's bounds, and on matrices that it must refuse."""

from itertools import cycle

import pytest

from helpers import STRICT_CFLAGS, baseline_target, native_target, runs_natively
from matrices.residuals import build_and_check
from matrices.rows import DTYPES, FUNCTIONS, INVERSES, Row

SMALL = 'optimize = "size"'
THREADS = "threads = true"
PAST_ONE_BLOCK = (1, 7, 96, 97, 203)


def each_function(first_dtype, n, m=None, sides=(None,), **alike):
    """A row for each function. The dtypes, the right sides and their transposition take turns."""
    dtypes, counts = cycle([*DTYPES][first_dtype:] + [*DTYPES][:first_dtype]), cycle(sides)
    for place, function in enumerate(FUNCTIONS, first_dtype):
        count = next(counts) if function in INVERSES else None
        transposed = count is not None and place % 3 == 0
        yield Row(function, next(dtypes), n, m, count, transposed, **alike)


GROUPS = {
    "fixed": lambda x: each_function(x, 37, 45, (11, 1, 3)),
    "run time": lambda x: each_function(x, "?", "?", ("?", 1), tried=(0, 1, 2, 5, 16, 35, 101)),
    "for size": lambda x: each_function(x, "?", "?", ("?", None), options=SMALL, tried=(0, 1, 6)),
    "whole inverses": lambda x: each_function(x, 35, 35),
    "tiny": lambda x: each_function(x, 1 + x, 4, (None, 2, 1)),
    "families": lambda x: each_function(x, (2, 7), 9, (1, 5)),
    "batches": lambda x: each_function(x, (3, 5, 35, 36)[x], 40, (1, None, 4), batch="?"),
    "run-time batches": lambda x: each_function(x, "?", "?", (2,), batch=3, tried=(0, 3, 18)),
    "strides": lambda x: each_function(x, 19, 20, (6, None), strided=True),
    "by columns": lambda x: each_function(x, 34, 50, (9, "?"), by_columns="BX"),
    "two uses": lambda x: each_function(x, 18, 18, (2, 20), twice=True),
    "little stack": lambda x: each_function(x, 9, 10, (30, 1), options="max_stack = 4096"),
    "large": lambda x: each_function(x, 200, 230, (100, 1, None)),
    "large at run time": lambda x: each_function(x, "?", "?", (None, "?"), tried=PAST_ONE_BLOCK),
    "threads": lambda x: each_function(x, "?", "?", ("?",), options=THREADS, tried=(3, 230)),
}


EVERY_DTYPE = ("fixed", "run time", "families", "batches")  # for each function, in four turns
IN_CI = (("for size", 0), ("run time", 0))


def cases():
    for name in GROUPS:
        for turn in range(len(DTYPES) if name in EVERY_DTYPE else 1):
            tier = pytest.mark.ci if (name, turn) in IN_CI else pytest.mark.full
            yield pytest.param(name, turn, marks=tier)


@pytest.mark.parametrize(("group", "turn"), list(cases()))
def test_results_have_small_residuals_or_are_refused(tmp_path, group, turn):
    target = (native_target(), "avx512", "portable", baseline_target())[turn]
    target = target if runs_natively(target) else "portable"
    build_and_check(list(GROUPS[group](turn)), tmp_path, target, CFLAGS=STRICT_CFLAGS)


def test_blocked_code_of_each_kind(tmp_path):
    rows = [
        Row("inv", "f32", 41, sides=3),
        Row("inv_spd", "c128", 35, sides=1, transposed=True),
        Row("pinv", "f64", 34, 40, sides=2),
    ]
    build_and_check(rows, tmp_path)
