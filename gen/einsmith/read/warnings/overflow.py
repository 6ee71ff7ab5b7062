"""An integer sum that was widened on purpose, and can still overflow."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import reduce
from math import prod

from einsmith.model import dtypes
from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.dtypes import Dtype
from einsmith.model.formula import Element, Fold, Statement, folds
from einsmith.model.kernel import Kernel
from einsmith.model.ranges import Range, limits
from einsmith.read.warnings.subject import Findings, Subject
from einsmith.read.wording import counted

# A sum of run-time length that is safe up to this many terms draws no warning.
PLAUSIBLE_TERMS = 2**20
_BITWISE = ("and", "or")


def find(subject: Subject) -> Findings:
    """The first such sum. A quantised row has none, as its sums are made as wide as they need."""
    for statement in subject.kernel.formula.statements if subject.meaning.explicit_result else ():
        for fold in filter(_is_widened_sum, folds(statement.value)):
            if cause := _overflow(subject, statement, fold):
                yield None, cause
                return


def _overflow(subject: Subject, statement: Statement, fold: Fold) -> str | None:
    total = _total_type(fold)
    safe = _safe_terms(_term_range(fold), limits(total))
    longest = max(subject.sized, key=lambda x: _terms(x, fold.summed, 1))
    where = _where(longest, fold.summed, safe)
    if where is None:
        return None
    inputs = ",".join(str(x.dtype) for x in fold.arguments)
    safe_in_i64 = _safe_terms(_term_range(fold), limits(dtypes.I64))
    if not _where(longest, fold.summed, safe_in_i64):
        remedy = _retyping(subject, statement.target.operand, dtypes.I64)
    elif any(map(_is_bitwise, folds(statement.value))):  # which no float can be
        remedy = "make the sum shorter"
    else:
        remedy = _retyping(subject, statement.target.operand, dtypes.F64)
    return (
        f"the {total} sum of {inputs} can overflow and wrap {where}; "
        f"it is safe up to {counted(safe, 'term')}, so {remedy} unless the values are small"
    )


def _is_bitwise(fold: Fold) -> bool:
    how = fold.arithmetic
    return how.casts[0] != dtypes.BOOL and not {how.operation, how.reduction}.isdisjoint(_BITWISE)


def _retyping(subject: Subject, target: str, dtype: Dtype) -> str:
    """How to give `target` the dtype, in the form that the row's `types` has."""
    is_by_name = bool(subject.entry.children()["types"].children())
    if not (is_by_name or subject.meaning.written):
        return f"use ->{dtype}"
    if not is_by_name and subject.kernel.by_name[target].role == "temporary":
        return f"give types by name, with {target} as {dtype},"
    return f"make {target} {dtype} in types"


def _where(kernel: Kernel, summed: Sequence[str], safe: int) -> str | None:
    """At what sizes the sum has more than `safe` terms, if at any that are likely."""
    arguments = list(dict.fromkeys(filter(None, (kernel.sizes[x].follows for x in summed))))
    if not arguments:
        terms = _terms(kernel, summed, 0)
        sizes = ", ".join(f"{x} = {kernel.sizes[x]}" for x in summed)
        return f"with {counted(terms, 'term')} ({sizes})" if terms > safe else None
    if safe >= PLAUSIBLE_TERMS or _terms(kernel, summed, 1) == 0:
        return None
    if len(arguments) > 1:
        return f"once {' * '.join(summed)} reaches {safe + 1}"
    first = bisect_right(range(safe + 1), safe, key=lambda size: _terms(kernel, summed, size))
    return f"from {arguments[0]} = {first}"


def _terms(kernel: Kernel, summed: Sequence[str], argument: int) -> int:
    """How many terms a sum has when every run-time size is `argument`."""
    sizes = (kernel.sizes[x] for x in summed)
    return prod(size.offset + (argument if size.follows else 0) for size in sizes)


def _is_widened_sum(fold: Fold) -> bool:
    how, inputs = fold.arithmetic, [x.dtype for x in fold.arguments]
    sums = bool(fold.summed) and how.reduction in ("add", "mean")
    of_operands = all(isinstance(x, Element) for x in fold.arguments)
    widens = all(x == dtypes.BOOL or (x.is_integer and x.size < how.result.size) for x in inputs)
    return sums and of_operands and widens and how.accumulator.is_integer and how.result.is_integer


def _total_type(fold: Fold) -> Dtype:
    """The type that must hold the whole sum. A mean is divided before it is stored."""
    arithmetic = fold.arithmetic
    return arithmetic.accumulator if arithmetic.reduction == "mean" else arithmetic.result


def _safe_terms(term: Range, total: Range) -> int:
    """The most terms whose sum always fits."""
    return min(limit // end for limit, end in zip(total, term, strict=True) if end)


def _term_range(fold: Fold) -> Range:
    """Bounds on one term of the sum. They always include 0."""
    arithmetic = fold.arithmetic
    term = reduce(
        lambda a, b: _combined(arithmetic.operation, a, b),
        (limits(x.dtype) for x in fold.arguments),
    )
    cast = arithmetic.casts[0]
    wraps_before_widening = cast == dtypes.BOOL or cast.size < arithmetic.result.size
    return limits(cast) if wraps_before_widening and not term.fits(cast) else term


def _combined(operation: str, a: Range, b: Range) -> Range:
    if operation in COMPARISONS:
        return Range(0, 1)
    match operation:
        case "mul":
            return a.times(b)
        case "add":
            return a.plus(b)
        case "sub":
            return a.minus(b)
        case "min":
            return Range(min(a.low, b.low), min(a.high, b.high))
        case "max":
            return Range(max(a.low, b.low), max(a.high, b.high))
        case "div" | "div_saturate":  # the extremes come from dividing by 1 or -1
            return _combined("mul", a, Range(max(b.low, -1), 1))
        case _:  # and, or: no bit beyond those of the operands
            return Range(min(a.low, b.low), max(a.high, b.high))
