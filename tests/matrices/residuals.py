"""Build rows, and hold their results to the residuals that LAPACK's own tests allow."""

import ctypes

import numpy as np
import pytest

from einsmith.plan.planner import with_scratch_needs
from einsmith.read.table import read_table
from helpers import HEAD, einsmith, native_target
from matrices import drawing
from matrices.drawing import wide
from matrices.rows import DTYPES, Built

THRESHOLD = 30  # of a residual, in units of the size times the rounding error
OK, SINGULAR = 0, 9  # ES_OK and ES_ERROR_SINGULAR


def build(rows, folder, target=None, **variables):
    table = "\n".join([HEAD, *(row.text(f"r{n}") for n, row in enumerate(rows))])
    options = ("-o", "out", "--shared", "--target", target or native_target())
    einsmith("build", *options, table=table, cwd=folder, **variables)
    kernels = [row.kernel for row in with_scratch_needs(read_table(folder / "t.toml")).rows]
    library = ctypes.CDLL(str(folder / "out" / "libt.so"))
    return [Built(row, k, library[f"t_{k.name}"]) for row, k in zip(rows, kernels, strict=True)]


def build_and_check(rows, folder, target=None, **variables):
    failures = []
    for number, built in enumerate(build(rows, folder, target, **variables)):
        try:
            check(built, np.random.default_rng(number))
        except AssertionError as error:
            failures.append(f"{built.row.text(built.kernel.name)}{error}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


def check(built, rng):
    for extents in built.row.extents(rng):
        kinds = (*drawing.REGULAR, *drawing.SINGULAR) if extents["j"] else drawing.REGULAR[:1]
        for kind in kinds if extents["j"] < 64 else (kinds[0], rng.choice(kinds[1:])):
            try:
                with np.errstate(all="ignore"):
                    _check_call(built, extents, kind, rng)
            except AssertionError as error:
                raise AssertionError(f"{kind}, at {extents}: {error}") from None


def _check_call(built, extents, kind, rng):
    """One item of the batch is of this kind, and the others are random."""
    row, dtype, m, n = built.row, DTYPES[built.row.dtype], extents["i"], extents["j"]
    special, function = rng.integers(extents["e"]), row.function
    kinds = [
        kind if x == special and kind in drawing.REGULAR else "random" for x in range(extents["e"])
    ]
    drawn = [drawing.regular(rng, x, function, dtype, m, n) for x in kinds]
    matrices = [drawing.scaled(*x) for x in drawn]
    if kind in drawing.SINGULAR:
        matrices[special] = drawing.singular(rng, kind, function, dtype, m, n)
        if matrices[special] is None:
            return
    elif kind == "subnormal pivot" and row.sides is None and function.startswith(("inv", "pinv")):
        return  # the inverse overflows
    inputs = {"A": np.array([drawing.as_passed(x, function, dtype) for x in matrices])}
    if row.sides is not None:
        sides = (_sides(rng, row, x, extents["c"]) for x in matrices)
        inputs["B"] = np.array(list(sides)).astype(dtype)
    status, results = built(extents, inputs, rng)

    fails = kind in drawing.SINGULAR and function != "det"
    assert status == (SINGULAR if fails else OK), f"it returns {status}"
    if fails and row.batch is None:
        assert results is None or not results[0].size, "it wrote a result, and failed"
        return
    assert results is not None, "it wrote nothing"
    for scale, result in enumerate(results, 1):
        for item, got in enumerate(result):
            if item == special and kind in drawing.SINGULAR:
                is_zero = function == "det" and kind != "NaN"
                assert (got == 0 if is_zero else np.isnan(got)).all(), f"it gives {got}"
            elif function == "det":
                _check_determinant(wide(got) / scale, *drawn[item], np.finfo(dtype), kinds[item])
            elif got.size:
                sides = wide(inputs["B"][item]) if "B" in inputs else None
                ratio = _ratio(row, matrices[item], sides, wide(got) / scale, kinds[item])
                ratio /= max(m, 1) * np.finfo(dtype).eps
                assert ratio < THRESHOLD, f"item {item} has a residual of {float(ratio):.3g} units"


def _sides(rng, row, matrix, count):
    """Those of a solution near 1. Every other one for least squares has a large residual too."""
    a = np.nan_to_num(matrix.T if row.transposed else matrix)
    solution = drawing.gaussian(rng, DTYPES[row.dtype], a.shape[1], count)
    sides = a @ solution
    if row.function == "pinv" and not row.transposed:
        sides[:, 1::2] += abs(a).max(1, initial=0)[:, None] * rng.standard_normal(
            sides[:, 1::2].shape
        )
    return sides


def _norm(matrix):
    return np.sqrt((abs(matrix) ** 2).sum())


def _columns(matrix):
    return np.sqrt((abs(matrix) ** 2).sum(0))


def _worst(errors, scales):
    return np.where(errors == 0, 0, errors / scales).max(initial=0)


def _ratio(row, a, b, x, kind):
    """The residual, relative to what rounding errors are multiplied by."""
    function = row.function
    if function in ("chol", "qr_r"):
        upper, gram = (x.conj().T, a) if function == "chol" else (x, a.conj().T @ a)
        assert not np.tril(upper, -1).any(), "its other triangle is not zero"
        assert (upper.diagonal() == abs(upper.diagonal())).all(), "its diagonal is not positive"
        roots = np.sqrt(gram.diagonal().real)
        return _worst(abs(upper.conj().T @ upper - gram), np.outer(roots, roots))
    if b is None:
        if function in ("inv_lower", "inv_upper"):
            assert not x[~drawing.read_part(function, *a.shape)].any(), "its zeros are not zero"
        # An inverse can be accurate from one side only.
        products = [x @ a] if function == "pinv" else [x @ a, a @ x]
        error = np.min([_norm(p - np.eye(len(p))) for p in products]) / (_norm(a) * _norm(x))
        return np.maximum(error, _distance(x, _pinv(a))) if kind == "random" else error
    a = a.T if row.transposed else a
    if kind == "subnormal pivot":  # the matrix is diagonal, and its arithmetic keeps few bits
        wanted = a.T @ b / np.where(a.any(0), (a * a).sum(0), 1)[:, None]
        assert _norm(x - wanted) < 0.01 * max(1, _norm(wanted)), f"it gives {x} for {wanted}"
        return 0
    rest, scales = b - a @ x, _norm(a) * _columns(x) + _columns(b)
    errors = _columns(rest)
    if function == "pinv" and not row.transposed:  # the residual is orthogonal to the columns
        errors[1::2] = _columns(a.conj().T @ rest)[1::2] / _norm(a)
    error = _worst(errors, scales)
    if kind == "random":
        return np.maximum(error, _distance(x, _pinv(a) @ b))
    return error


def _pinv(a):
    return np.linalg.pinv(a.astype(complex))


def _distance(x, wanted):
    """For a matrix whose condition number is 10."""
    return _worst(_norm(x - wanted), 10 * _norm(wanted))


def _check_determinant(got, matrix, rows, columns, info, kind):
    sign, logarithm = np.linalg.slogdet(matrix.astype(complex))
    wanted = (
        sign * np.exp(np.longdouble(logarithm)) * np.longdouble(2) ** (rows.sum() + columns.sum())
    )
    if abs(wanted) > info.max:
        assert not abs(got) < info.max / 2, f"it gives {got} for {wanted}"
        return
    if kind == "graded":  # pivoting by rows is then only accurate relative to the largest
        assert np.isfinite(got) or abs(wanted) > info.max * info.eps, f"it gives {got} for {wanted}"
        return
    n = max(len(matrix), 1)
    condition = np.linalg.cond(matrix.astype(complex)) if matrix.size else 1
    allowed = THRESHOLD * n * info.eps * (condition + abs(logarithm)) * abs(wanted)
    assert abs(got - wanted) <= allowed + 2 * info.smallest_subnormal, (
        f"it gives {got} for {wanted}"
    )
