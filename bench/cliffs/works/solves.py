"""A run-time batch of LDL solves, beside the best fixed block that is called in a loop."""

import ctypes
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import ldl
import numpy as np
from contest import Contender, aligned, contest
from row import table
from tools import compile_shared

from einsmith.targets import Target
from works import Outcome, refusals

_ORDERS = {f"ldl{n}": n for n in range(3, 7)}
_BLOCKS = (4, 8, 16, 32)
_ITEMS = 512
_STACK_LIMIT = 16 * 1024
NAMES = tuple(_ORDERS)
BAR = 0.9


def build(names: Sequence[str], target: Target, folder: Path) -> dict[str, str]:
    compile_shared([Path(__file__).with_suffix(".c")], folder / "callers.so")
    failures: dict[str, str] = {}
    for name in names:
        solve = partial(ldl.solve, _ORDERS[name], dtype="f64")
        rows = [replace(solve(_ITEMS), name="batch", run_time=frozenset("b"))]
        rows += [replace(solve(block), name=f"block{block}") for block in _BLOCKS]
        failures |= refusals([name], table("ldl", rows), target, folder / name)
    return failures


def measure(name: str, folder: Path, seconds: float) -> Outcome:
    n, rng = _ORDERS[name], np.random.default_rng(0)
    roots = rng.standard_normal((_ITEMS, n, n))
    a, y = aligned(roots @ roots.mT + np.eye(n)), aligned(rng.standard_normal((_ITEMS, n)))
    x = aligned(y)
    library = ctypes.CDLL(str(folder / name / "libldl.so"))
    callers = ctypes.CDLL(str(folder / "callers.so"))

    def caller(way: str, kernel: str, *numbers: int) -> Contender:
        function = callers[way]
        function.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_size_t] * (len(numbers) + 1)
        return partial(function, library[kernel], *(v.ctypes.data for v in (a, y, x)), *numbers)

    blocks = {f"blocks of {b}": caller("in_blocks", f"ldl_block{b}", _ITEMS, n, b) for b in _BLOCKS}
    contenders = {"row": caller("at_once", "ldl_batch", _ITEMS), **blocks}
    times = contest(contenders, lambda _: [x], lambda: x.fill(np.nan), seconds, 1e-11)
    best, stack = min(blocks, key=times.__getitem__), _stated_stack(folder / name / "ldl.h")
    note = f"{_ITEMS} solves; stack: {stack:,} bytes"
    return Outcome(times["row"], best, times[best], note, stack < _STACK_LIMIT)


def _stated_stack(header: Path) -> int:
    """The figure in the comment above the run-time kernel."""
    before = header.read_text().partition(" ldl_batch(")[0]
    return int(re.findall(r"stack:[\s*]+at[\s*]+most[\s*]+(\d+)", before)[-1])
