"""States problems with known entries directly, builds their schedules, and asks NumPy."""

import ctypes
import math
from dataclasses import dataclass, field, replace

import numpy as np

from einsmith import targets
from einsmith.build.library import build
from einsmith.build.toolchain import Toolchain
from einsmith.model import dtypes
from einsmith.model.operand import Known
from einsmith.plan.ir.loops import each
from einsmith.plan.ir.numbers import variable
from einsmith.plan.ir.problem import Entries, EpilogueOp, Problem, View, dense_strides
from einsmith.plan.planner import Function, Planner
from einsmith.plan.search import Search
from einsmith.plan.transform import blocking
from einsmith.read.table import read_table
from helpers import STRICT_C11, write_table

NUMPY = {"f16": "f2", "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16"}
NUMPY |= {f"{sign}{8 * size}": f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)}
UNTOUCHED, MARGIN = 77, 64


@dataclass(frozen=True)
class Case:
    pattern: str
    sizes: dict
    # For each input: None, or the share of entries that are not 0 and of those that are read.
    known: tuple = ((0.3, 0), None)
    types: str = "f32 f32 f32"
    run_time: str = ""  # a letter whose size is an argument
    blocked: tuple = ()  # a letter and a size, for a loop around the problem
    accumulate: int = 0
    operation: str = "mul"
    epilogue: bool = False  # subtracts a third operand from the sum
    triangle: tuple | None = None
    in_place: bool = False  # the output is the second input
    small: bool = False
    shape: object = field(default=None, repr=False)  # picks the entries, given their indices

    @property
    def letters(self):
        inputs, output = self.pattern.split("->")
        return [*inputs.split(","), output]

    @property
    def dtypes(self):
        return [dtypes.BY_NAME[name] for name in self.types.split()]


class Instance:
    """A case with its numbers: small integers, so that every order of summing is exact."""

    def __init__(self, case, seed):
        self.case, random = case, np.random.default_rng(seed)
        self.values, self.memory, self.known = [], [], []
        for letters, dtype, known in zip(
            case.letters, case.dtypes, (*case.known, None), strict=True
        ):
            shape = tuple(case.sizes[x] for x in letters)
            values = random.choice([1, 2, 3] if dtype.kind == "uint" else [-3, -1, 1, 1, 2], shape)
            if dtype.kind == "complex":
                values = values + 1j * random.integers(-1, 2, shape)
            values = np.array(values, NUMPY[dtype.name])
            memory, listing = values, None
            if known:
                kept = random.random(shape) < known[0]
                if case.shape and not self.values:
                    kept &= case.shape(*np.indices(shape))
                values, read = values * kept, kept & (random.random(shape) < known[1])
                if case.in_place and not self.values:
                    ones = np.eye(*shape, dtype=bool) & ~case.shape(*np.indices(shape))
                    values[ones], kept = 1, kept | ones
                places = np.flatnonzero(kept).tolist()
                listed = [None if read.flat[p] else values.flat[p].item() for p in places]
                listing = Known(shape, places, listed)
                memory = np.where(read, values, 99).astype(values.dtype)
            self.values.append(values)
            self.memory.append(memory)
            self.known.append(listing)
        self.subtracted = random.integers(0, 9, self.values[-1].shape).astype(self.values[-1].dtype)
        self._hide_infinities()

    def _hide_infinities(self):
        """Where the second input meets only zeros of a sparse first one."""
        case, first = self.case, self.values[0]
        sparse = case.known[0] and np.count_nonzero(first) <= 2 / 3 * first.size
        sparse = sparse and not case.in_place
        if len(case.known) == 2 and sparse and not case.known[1] and case.operation == "mul":
            a, b = case.letters[:2]
            met = np.einsum(f"{a},{b}->{b}", 1 * (first != 0), np.ones(self.values[1].shape)) > 0
            if case.dtypes[1].kind in ("float", "complex"):
                self.memory[1] = np.where(met, self.memory[1], np.inf).astype(self.memory[1].dtype)

    def problem(self):
        case = self.case
        extents = {x: case.sizes[x] for x in case.letters[-1] + "".join(case.letters)}
        if case.run_time:
            extents[case.run_time] = variable("n_n")
        names = ["p_a", *["p_out" if case.in_place else "p_b"] * (len(case.known) - 1), "p_out"]
        views = []
        for name, letters, dtype, known in zip(
            names, case.letters, case.dtypes, self.known, strict=True
        ):
            strides = dense_strides(letters, extents)
            views.append(View(name, dtype, strides, entries=known and Entries(known, strides)))
        work = case.dtypes[-1].working
        epilogue_ops = (EpilogueOp("sub", (replace(views[-1], pointer="p_c"),)),) * case.epilogue
        return Problem(
            extents, tuple(views[:-1]), views[-1], case.operation, "add", work, work,
            case.accumulate, epilogue_ops=epilogue_ops, triangle=case.triangle,
        )  # fmt: skip

    def schedules(self, machine, most):
        search, problem = Search(replace(machine, small=self.case.small)), self.problem()
        if not self.case.blocked:
            return search.candidates(problem)[:most]
        letter, size = self.case.blocked
        if size == 1:
            return [each(problem, letter, search)]
        return [blocking.blocked(problem, letter, size, search)]

    def check(self, function, key):
        case, inputs, old = self.case, self.values[:-1], self.values[-1]
        wide = [x.astype(np.result_type(old.dtype, np.int64)) for x in inputs]
        if case.operation == "mul":
            wanted = np.einsum(case.pattern, *wide)
        else:
            ones = [np.ones_like(x) for x in wide]
            wanted = sum(
                np.einsum(case.pattern, *x) for x in ((wide[0], ones[1]), (ones[0], wide[1]))
            )
        old = self.memory[1] if case.in_place else old
        wanted = wanted - self.subtracted * case.epilogue + (old if case.accumulate else 0)
        room = np.full(old.size + 2 * MARGIN, UNTOUCHED, old.dtype)
        out = room[MARGIN:-MARGIN].reshape(old.shape)
        out[...] = old
        arrays = (self.memory[0], self.memory[-2], self.subtracted, out)
        size = ctypes.c_size_t(case.sizes.get(case.run_time, 0))
        function(*(ctypes.c_void_p(x.ctypes.data) for x in arrays), size)
        matters = np.ones(old.shape, bool)
        if case.triangle:
            row, column = (np.indices(old.shape)[case.letters[-1].index(x)] for x in case.triangle)
            matters = column <= row
        assert (out == wanted.astype(old.dtype))[matters].all(), (case, key)
        assert np.count_nonzero(room != UNTOUCHED) <= math.prod(old.shape), (case, key)
        assert (room[:MARGIN] == UNTOUCHED).all() and (room[-MARGIN:] == UNTOUCHED).all(), key


def check_all(cases, target, folder, monkeypatch, most=4):
    """Builds the `most` cheapest schedules of each case into one library. Returns them."""
    level = targets.known()[target]
    machine = Planner.of(level, read_table(write_table(folder, _row(0, cases[0])))).machine
    planned = []
    for seed, case in enumerate(cases):
        instance = Instance(case, seed)
        schedules = instance.schedules(machine, most)
        assert schedules, case
        planned += [(instance, schedule) for schedule in schedules]
    rows = "".join(_row(n, instance.case) for n, (instance, _) in enumerate(planned))

    def function(_, kernel):
        schedule = planned[int(kernel.name[1:])][1]
        return Function.of(kernel, schedule)

    monkeypatch.setattr(Planner, "function", function)
    library = read_table(write_table(folder, rows))
    toolchain = Toolchain.of("cc", (*STRICT_C11, "-O1"))
    build(library, [level], toolchain, folder / "out", shared=True)
    loaded = ctypes.CDLL(str(folder / "out" / "libt.so"))
    for n, (instance, schedule) in enumerate(planned):
        instance.check(getattr(loaded, f"t_k{n}"), schedule.key)
    return [schedule for _, schedule in planned]


def _row(number, case):
    """A row with the signature that the schedules expect, and unlike every other row."""
    a, b, out = case.dtypes[0], case.dtypes[-2], case.dtypes[-1]
    return f"""
[kernel.k{number}]
formula = "out[n] = a[n] * b[n] * c[n,z]"
types = {{ a = "{a}", b = "{b}", c = "{out}", out = "{out}" }}
sizes = {{ n = "?", z = {number + 1} }}
"""
