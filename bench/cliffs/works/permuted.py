"""Permuted four-index contractions, as rows and through `nav_eval`, beside NumPy's `einsum`."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from contest import Array, FailureError, aligned, contest, repeated
from row import Row, table

from einsmith.model import dtypes
from einsmith.targets import Target
from works import Outcome, refusals

_CASES = {
    "acbd_32": ("acbd,dfce->abef", dict.fromkeys("abcdef", 32)),
    "acbd_31": ("acbd,dfce->abef", dict.fromkeys("abcdef", 31)),
    "aebf_32": ("aebf,dfce->abcd", dict.fromkeys("abcdef", 32)),
    "aebf_24": ("aebf,dfce->abcd", dict.fromkeys("abcdef", 24)),
    "ring": ("imae,mbej->ijab", dict.fromkeys("ijm", 10) | dict.fromkeys("abe", 40)),
    "ladder": ("ijef,aebf->ijab", dict.fromkeys("ij", 10) | dict.fromkeys("abef", 40)),
    "ccsd": ("acik,bckj->abij", dict.fromkeys("ijk", 8) | dict.fromkeys("abc", 20)),
}
_DISPATCH = '[library]\nname = "nav"\n\n[dispatch]\ntypes = ["f64"]\nops = ["einsum"]\n'
_MAX_RANK = 8
NAMES = tuple(f"{way}_{case}" for way in ("row", "eval") for case in _CASES)
BAR = 1.0


class _Tensor(ctypes.Structure):
    """`es_tensor`."""

    _fields_ = (
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * _MAX_RANK),
        ("data", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
    )


def _terms(pattern: str) -> list[str]:
    return pattern.replace("->", ",").split(",")


def _row(name: str) -> Row:
    pattern, sizes = _CASES[name.removeprefix("row_")]
    a, b, c = map(",".join, _terms(pattern))
    return Row(f"C[{c}] = A[{a}] * B[{b}]", sizes, "f64", name=name)


def build(names: Sequence[str], target: Target, folder: Path) -> dict[str, str]:
    """The run-time API has a library of its own, in which it cannot find the rows."""
    failures: dict[str, str] = {}
    if rows := [x for x in names if x.startswith("row")]:
        failures |= refusals(rows, table("nav", map(_row, rows)), target, folder / "row")
    if evaluated := [x for x in names if x.startswith("eval")]:
        failures |= refusals(evaluated, _DISPATCH, target, folder / "eval")
    return failures


def _evaluation(library: ctypes.CDLL, pattern: str, arrays: Sequence[Array]) -> Callable[[], None]:
    code = dtypes.ALL.index(dtypes.F64)
    *inputs, out = (_Tensor(code, x.ndim, x.shape, x.ctypes.data, None) for x in arrays)
    arguments = (pattern.encode(), (_Tensor * 2)(*inputs), ctypes.c_size_t(2), ctypes.pointer(out))

    def evaluate() -> None:
        if status := library.nav_eval(*arguments, None):
            raise FailureError(f"refused: nav_eval returns {status}")

    return evaluate


def measure(name: str, folder: Path, seconds: float) -> Outcome:
    way, _, case = name.partition("_")
    (pattern, sizes), rng = _CASES[case], np.random.default_rng(0)
    a, b, c = (aligned(rng.standard_normal([sizes[x] for x in term])) for term in _terms(pattern))
    library = ctypes.CDLL(str(folder / way / "libnav.so"))
    ours: Callable[[], object]
    if way == "row":
        ours = partial(library[f"nav_{name}"], *(ctypes.c_void_p(x.ctypes.data) for x in (a, b, c)))
    else:
        ours = _evaluation(library, pattern, (a, b, c))
    results = {"row": c}

    def numpy() -> None:
        # Without `out`, NumPy may return a permuted view, and so save a copy.
        results["NumPy"] = np.einsum(pattern, a, b, optimize=True)

    contenders = {"row": repeated(ours), "NumPy": repeated(numpy)}
    times = contest(contenders, lambda x: [results[x]], lambda: c.fill(np.nan), seconds, 1e-12)
    return Outcome(times["row"], f"NumPy {np.__version__}", times["NumPy"], f"`{pattern}`")
