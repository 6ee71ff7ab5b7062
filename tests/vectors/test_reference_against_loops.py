"""The test core's reference and the benchmark's plain loops were written apart, from the same
definition of the arithmetic. Putting the loops through the vectors checks both, with no kernel."""

import random
import subprocess
from pathlib import Path

import pytest

from einsmith.build.compile import compile_units
from einsmith.build.testing_tools import link
from einsmith.build.toolchain import Toolchain
from einsmith.emit.calls import call, unit
from einsmith.emit.signature import signature
from einsmith.harness.cases import Case, cases
from einsmith.harness.emit.bench import native_units
from einsmith.harness.emit.descriptors import Descriptors
from einsmith.harness.emit.test_program import passes
from einsmith.harness.timed import Timed, broken_up
from einsmith.model import dtypes
from einsmith.model.arithmetic import COMPARISONS, OPERATIONS, Arithmetic
from einsmith.model.contraction import Contraction
from einsmith.model.kernel import Kernel
from einsmith.model.sizes import Size
from einsmith.read.table import read_table

ALGORITHMS = Path(__file__).with_name("algorithms.toml")
PAIRS = ["ij,ij->ij", "ij,->ji", "ik,kj->ij", "iik,k->i", "ij,k->i"]
OTHERS = ["ij->ji", "ij->i", "ii->", "ij,jk,lk->il", "ij,i,j->ij"]
REDUCTIONS = ["add", "add", "mean", "min", "max", "or", "min_number", "max_number"]


def is_defined(operation, dtype):
    if operation in ("and", "or"):
        return dtype.kind in ("bool", "int", "uint")
    if operation.endswith("_number"):
        return dtype.kind == "float"
    if operation == "div_saturate":
        return dtype.is_integer
    return operation not in ("sub", "div", "mean") or dtype.kind != "bool"


def random_kernel(number, rng):
    """Every operation meets every dtype in turn; the rest is drawn."""
    operation = OPERATIONS[number % len(OPERATIONS)]
    cast = dtypes.ALL[number // len(OPERATIONS) % len(dtypes.ALL)]
    if not is_defined(operation, cast):
        operation = rng.choice(["mul", "add"])
    pattern = rng.choice(PAIRS + OTHERS * (operation in ("mul", "add")))
    terms, output = pattern.split("->")
    inputs = terms.split(",")
    casts = (cast,) * len(inputs)
    if operation in COMPARISONS and cast == dtypes.I64:
        casts = tuple(rng.sample([dtypes.I64, dtypes.U64], 2))
    stored = tuple(rng.choice([own, own, rng.choice(dtypes.ALL)]) for own in casts)
    term = dtypes.BOOL if operation in COMPARISONS else cast
    result = rng.choice([term, term, rng.choice(dtypes.ALL)])
    accumulator = rng.choice([term, result]).working
    if operation == "div" and cast.kind == "complex":
        accumulator = cast  # the quotient's last bits are open, so it cannot be truncated
    reduction = rng.choice([r for r in REDUCTIONS if is_defined(r, accumulator)])
    accumulate = rng.random() < 0.3
    if set("".join(inputs)) <= set(output) and reduction.endswith("_number"):
        reduction = "add"
    arithmetic = Arithmetic(casts, operation, reduction, accumulator, result)
    name = "_".join(
        map(str, [f"k{number}", operation, reduction, *stored, cast, accumulator, result])
    )
    how = Contraction.of_pattern(inputs, output, stored, arithmetic, accumulate)
    return Kernel.of(name, how, {x: Size(0, x) for x in how.indices})


def few_cases(kernel):
    shapes = [(0, 0, 0, 0), (3, 0, 2, 2), (1, 1, 1, 1), (2, 3, 1, 2), (13, 19, 17, 3)]
    return [Case(shape[: len(kernel.formula.indices)], 1, 1 << 20) for shape in shapes]


def suite_of_loops(kernels, cases_of):
    calls = [call("LINE", '#include "einsmith.h"\n#include "templates/test/vectors.h"')]
    for number, kernel in enumerate(kernels):
        calls += Descriptors().of(number, kernel, cases_of(kernel))
        calls += [*signature(kernel), passes(kernel)]
        calls.append(f"LINE(«RETURNED esv_plain{number}_0(PARAMETERS);»)")
        calls.append(call("THUNK", number, [f"esv_plain{number}_0"], False, [], [], [], ""))
    numbers = range(len(kernels))
    calls += [call("THUNKS", "loops"), *(call("ENTRY", n) for n in numbers), call("END_TABLE")]
    calls += [call("KERNELS"), *(call("KERNEL_ENTRY", n) for n in numbers), call("END_TABLE")]
    calls += [call("LEVELS", []), call("NAMED_LEVEL", "loop", "loops", 0, 0), call("END_TABLE")]
    calls += [
        call("LINE", "int esv_cpu_runs(int level) { return !level; }"),
        call("SUITE", True, []),
    ]
    return unit("suite.c", "x", ["test/suite.m4"], calls)


def verdicts(timed, cases_of, core, folder):
    """By kernel, the outcome and any remark."""
    toolchain = Toolchain.from_environment()
    units = [*native_units("x", timed), suite_of_loops([x.kernel for x in timed], cases_of)]
    objects = compile_units(units, toolchain, folder, ["-O0", "-fwrapv", "-ffp-contract=off"])
    link(toolchain, [*core, *objects], folder / "program", ["-lm"])
    said = subprocess.run([folder / "program"], capture_output=True, text=True).stdout
    lines = (line.split(" ", 4) for line in said.splitlines())
    return {x[2]: f"{x[1]} {x[4]}".strip() for x in lines if x[1] in ("PASS", "FAIL")}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.full) for s in range(1, 6))]
)
def test_every_operation_and_dtype(seed, core, tmp_path):
    rng = random.Random(seed)
    kernels = [random_kernel(n, rng) for n in range(len(OPERATIONS) * len(dtypes.ALL))]
    # Chains stay one nest: a temporary would multiply an empty sum by a NaN.
    timed = [Timed(k, dict.fromkeys(k.sizes, 3), k, {}) for k in kernels]
    assert verdicts(timed, few_cases, core, tmp_path) == {k.name: "PASS" for k in kernels}


def with_loops_of(other, kernel):
    sizes = dict.fromkeys((*kernel.formula.indices, *kernel.sizes), 3)
    return Timed(kernel, sizes, broken_up(other, sizes), {})


@pytest.mark.parametrize("most_work", [1 << 10, pytest.param(1 << 30, marks=pytest.mark.full)])
def test_whole_algorithms(most_work, core, tmp_path):
    """A plain PASS also says that some draw let every output be checked."""
    kernels = read_table(ALGORITHMS).kernels
    timed = [with_loops_of(k, k) for k in kernels]

    def cases_of(kernel):
        first, *others = cases(kernel)
        return [first, *(case for case in others if case.work <= most_work)]

    found = verdicts(timed, cases_of, core, tmp_path)
    assert "y of never is not checked: on no data" in found.pop("never")
    assert "x of chaotic is not checked: its error bound is too wide" in found.pop("chaotic")
    assert found == {k.name: "PASS" for k in kernels if k.name not in ("never", "chaotic")}


# By row, a small slip in its formula.
SLIPS = {
    "update": ("H[a,k] * P[k,j]", "H[a,k] * P[k,j] * 1.02"),
    "riccati": ("F[a,i] * K[t,a,j]", "F[a,i] * K[t,a,j] * 1.1"),
    "normal_equations": ("J[i,k] * w[i] * r[i]", "J[i,k] * w[i] * r[i] * 1.01"),
    "implicit_euler": ("h * A[i,j]", "h * A[j,i]"),
}


@pytest.mark.ci
def test_bounds_stay_tight_through_solves_and_many_turns(core, tmp_path):
    text = ALGORITHMS.read_text()
    for right, wrong in SLIPS.values():
        text = text.replace(right, wrong)
    (tmp_path / "wrong.toml").write_text(text)
    right, wrong = (read_table(x).by_name for x in (ALGORITHMS, tmp_path / "wrong.toml"))
    found = verdicts([with_loops_of(wrong[x], right[x]) for x in SLIPS], cases, core, tmp_path)
    assert {name: x[:4] for name, x in found.items()} == dict.fromkeys(SLIPS, "FAIL")
