"""The files of a benchmark program, for templates/bench."""

from collections.abc import Iterable, Iterator, Sequence

from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.signature import public_name, signature
from einsmith.emit.vectors import Subject, descriptor, passes
from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.dtypes import BOOL, Dtype
from einsmith.model.kernel import Kernel
from einsmith.plan.vectors import Case
from einsmith.plan.vectors_timed import Timed

_KERNELS_A_FILE = 24


def timer_unit(library: str) -> Unit:
    """The handwritten program, with what it borrows from the test core."""
    borrowed = ("region", "number", "problem", "data")
    parts = (*(f"test/{part}" for part in borrowed), "bench/main")
    return unit("bench-main.c", library, ["test/core.m4"], [call("PART", part) for part in parts])


def table_unit(
    library: str, kernels: Sequence[Timed], rivals: Sequence[Sequence[Kernel]] = ()
) -> Unit:
    """Times each kernel beside its plain loops, or else each one's `rivals` against each other."""
    calls, entries = [call("TIMED_FILE")], []
    for number, timed in enumerate(kernels):
        kernel, others = timed.kernel, 1 + _can_stream(timed.kernel)
        subject = Subject(kernel, [Case(tuple(timed.sizes.values()), 0, 0)])
        calls += [*descriptor(number, subject), *signature(kernel), passes(kernel)]
        if rivals:
            others = len(rivals[number]) - 1
            calls.append(call("RIVALS", number, [public_name(library, k) for k in rivals[number]]))
        else:
            calls.append(call("REPEATER", number, public_name(library, kernel), others))
        entries.append(call("TIMED", number, others, bool(rivals) or not timed.clipped))
    calls += [call("TIMED_TABLE"), *entries, call("END_TIMED")]
    return unit("bench-table.c", library, ["bench/timed.m4"], calls)


def peak_unit(library: str) -> Unit:
    return unit("bench-peak.c", library, ["test/core.m4"], [call("PART", "bench/peak")])


def native_units(library: str, kernels: Sequence[Timed]) -> list[Unit]:
    """The peak loop and the plain loops, which are compiled for this very CPU."""
    units = [peak_unit(library)]
    for first in range(0, len(kernels), _KERNELS_A_FILE):
        calls = [call("LOOPS_FILE")]
        for number, timed in enumerate(kernels[first : first + _KERNELS_A_FILE], first):
            calls += [*signature(timed.kernel), call("PLAIN", number, 0), *_summing(timed)]
            if _can_stream(timed.kernel):
                calls += [call("PLAIN", number, 1), *_streaming(timed)]
        units.append(unit(f"bench-loops-{len(units)}.c", library, ["bench/loops.m4"], calls))
    return units


def _can_stream(kernel: Kernel) -> bool:
    """Whether the output can hold the sums, so that its last index can be the innermost loop."""
    arithmetic, formula = kernel.contraction.arithmetic, kernel.contraction
    holds_sums = arithmetic.result == arithmetic.accumulator and arithmetic.reduction != "mean"
    return holds_sums and bool(formula.target.indices) and bool(formula.summed)


def _summing(timed: Timed) -> Iterator[Call]:
    """One output element after another, each summed in a variable."""
    kernel = timed.kernel
    formula, arithmetic = kernel.contraction, kernel.contraction.arithmetic
    out, accumulator = len(kernel.contraction.dtypes), arithmetic.accumulator
    reduction = "add" if arithmetic.reduction == "mean" else arithmetic.reduction
    summed = formula.summed
    term, value, dtype = _term(kernel)
    if summed:
        join = call("JOIN", "sum", reduction, value, dtype, accumulator)
        body = [call("START", reduction, accumulator), *_loops(timed, summed, [*term, join])]
    else:
        body = [*term, call("ONLY_TERM", value, dtype, accumulator)]
    if arithmetic.reduction == "mean":
        body.append(call("MEAN", [formula.indices.index(x) for x in summed], accumulator))
    if formula.accumulate:
        body.append(call("JOIN_OLD", out, reduction, arithmetic.result, accumulator))
    body.append(call("FINISH", out, arithmetic.result, accumulator))
    yield from _declarations(kernel)
    yield from _loops(timed, formula.target.indices, body)
    yield call("CLOSE")


def _streaming(timed: Timed) -> Iterator[Call]:
    """One output row after another, with the summed loops outside the loop along it."""
    kernel = timed.kernel
    formula, arithmetic = kernel.contraction, kernel.contraction.arithmetic
    out, reduction, result = len(kernel.contraction.dtypes), arithmetic.reduction, arithmetic.result
    *outer, last = formula.target.indices
    term, value, dtype = _term(kernel)
    join = call("JOIN", call("AT", out), reduction, value, dtype, result)
    body = list(_loops(timed, [*formula.summed, last], [*term, join]))
    if not formula.accumulate:
        body[:0] = _loops(timed, [last], [call("CLEAR", out, reduction, result)])
    yield from _declarations(kernel)
    yield from _loops(timed, outer, body)
    yield call("CLOSE")


def _declarations(kernel: Kernel) -> Iterator[Call]:
    formula = kernel.contraction
    for letter, index in enumerate(formula.indices):
        size = kernel.sizes[index]
        yield call("EXTENT", letter, size.offset, f"size_{size.follows}" if size.follows else "")
    dtypes = (*kernel.contraction.dtypes, kernel.contraction.arithmetic.result)
    for number, access in enumerate((*formula.inputs, formula.target)):
        letters = [formula.indices.index(x) for x in access.indices]
        is_input = number < len(kernel.contraction.dtypes)
        yield call("ARRAY", number, f"p_{access.operand}", dtypes[number], letters, is_input)


def _loops(timed: Timed, indices: Sequence[str], body: Iterable[Call]) -> Iterator[Call]:
    for x in indices:
        letter = timed.kernel.formula.indices.index(x)
        short = timed.clipped.get(x)
        yield call("SHORT_LOOP", letter, short) if short else call("LOOP", letter)
    yield from body
    yield from [call("CLOSE")] * len(indices)


def _term(kernel: Kernel) -> tuple[list[Call], str, Dtype]:
    """The calls that work out one term, the variable that then holds it, and its type."""
    casts, operation = kernel.contraction.arithmetic.casts, kernel.contraction.arithmetic.operation
    calls = [
        call("FACTOR", i, dtype, casts[i]) for i, dtype in enumerate(kernel.contraction.dtypes)
    ]
    if len(casts) == 1:
        return calls, "x0", casts[0].working
    dtype = BOOL if operation in COMPARISONS else casts[0].working
    calls += [call("TERM", i, operation, dtype, casts[0], casts[i]) for i in range(1, len(casts))]
    return calls, f"t{len(casts) - 1}", dtype
