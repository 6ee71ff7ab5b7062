"""Kernels with index expressions, against NumPy."""

import ctypes

import numpy as np
import pytest

from layout.cases import MORE, QUICK

ES_ERROR_INDEX = 7
DTYPES = {"f32": np.float32, "f64": np.float64, "i8": np.int8, "i32": np.int32}
CASES = QUICK | MORE


def loaded(einsmith, folder, table, target):
    einsmith(folder, "build", table, "-o", "out", "--shared", "--target", target)
    return ctypes.CDLL(str(folder / "out" / "libt.so"))


@pytest.fixture(scope="module")
def quick(einsmith, target, tmp_path_factory):
    rows = "".join(case.row(name) for name, case in QUICK.items())
    return loaded(einsmith, tmp_path_factory.mktemp("quick"), rows, target)


@pytest.fixture(scope="module")
def more(einsmith, target, tmp_path_factory):
    rows = "".join(case.row(name) for name, case in MORE.items())
    return loaded(einsmith, tmp_path_factory.mktemp("more"), rows, target)


def operands(case):
    """Small integers, whose sums are exact."""
    draw = np.random.default_rng(1).integers
    return {
        name: draw(0, case.indices[name], shape).astype(np.int32)
        if name in case.indices
        else draw(-4, 5, shape).astype(DTYPES[case.dtype])
        for name, shape in case.arrays.items()
    }


def call(function, arrays, sizes=()):
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in arrays)
    return function(*pointers, *map(ctypes.c_size_t, sizes))


def run(library, name, arrays):
    case = CASES[name]
    sizes = [case.sizes[x] for x in case.free.split()]
    return call(getattr(library, f"t_{name}"), arrays.values(), sizes)


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(x, marks=pytest.mark.ci) for x in MORE)])
def test_a_row_gives_what_numpy_does(request, name):
    library = request.getfixturevalue("quick" if name in QUICK else "more")
    case = CASES[name]
    arrays = operands(case)
    expected = case.expected(*(array.copy() for array in arrays.values()))
    status = run(library, name, arrays)
    assert not case.indices or status == 0
    np.testing.assert_array_equal([*arrays.values()][-1], expected)


@pytest.mark.parametrize("name", [x for x, case in QUICK.items() if case.indices])
def test_a_bad_index_is_refused_before_anything_is_written(quick, name):
    for operand, bound in CASES[name].indices.items():
        for bad in (-1, bound, 2**31 - 1, -(2**31)):
            arrays = operands(CASES[name])
            arrays[operand].flat[-1] = bad
            output = [*arrays.values()][-1]
            before = output.copy()
            assert run(quick, name, arrays) == ES_ERROR_INDEX
            np.testing.assert_array_equal(output, before)


def test_padding_times_infinity_is_not_a_number(quick):
    arrays = operands(QUICK["conv"])
    arrays["X"][:], arrays["W"][0, 0, 0, 0] = 1, np.inf
    run(quick, "conv", arrays)
    assert np.isnan(arrays["Y"][0, :, 0]).all()
    assert np.isinf(arrays["Y"][1:, 1:, 0]).all()


def test_indices_that_would_wrap_round_to_the_inside_are_refused(einsmith, tmp_path):
    table = """
        [kernel.wide]
        formula = "y[i] = x[4*a[i] + b[i]]"
        types = { x = "f32", a = "i64", b = "u64" }
        sizes = { i = [1, 2] }
        shapes = { x = [8] }
    """
    kernel = loaded(einsmith, tmp_path, table, "portable").t_wide
    x, y = np.arange(8, dtype=np.float32), np.zeros(1, np.float32)

    def status(a, b):
        return call(kernel, [x, np.array([a], np.int64), np.array([b], np.uint64), y], [1])

    assert (status(-1, 9), y[0]) == (0, 5)
    for a, b in [(2**62, 1), (-(2**63), 0), (1, 2**64 - 1), (2, 0)]:
        assert status(a, b) == ES_ERROR_INDEX
