"""Turn a kernel as it was read into one that holds only the model's arithmetic."""

from dataclasses import replace

from einsmith.model.dtypes import F32, I64
from einsmith.model.formula import Element, Expression, Formula, Literal, Statement
from einsmith.model.kernel import FastPath, Kernel
from einsmith.read.quantised import forms
from einsmith.read.quantised.errors import UnfitError
from einsmith.read.quantised.operands import Operands, Quantisation, uniform
from einsmith.read.quantised.results import Result
from einsmith.read.quantised.trees import converted, fold, stored


def exact_kernel(kernel: Kernel, quantisation: Quantisation | None) -> Kernel:
    """Or else an UnfitError."""
    if quantisation is None:
        return kernel
    operands = Operands(kernel, quantisation)
    formula = _formula(kernel.formula, operands)
    fast = _fast_path(kernel.formula, operands)
    used = {x.operand for x in (*formula.reads, *(fast.formula.reads if fast else ()))}
    kept = [x for x in operands.by_name.values() if x.role != "constant" or x.name in used]
    read = [x for x in kept if x.role in ("input", "scalar")]
    others = [x for x in kept if x.role not in ("input", "scalar")]
    ordered = (*read, *operands.run_time, *others)
    return replace(kernel, formula=formula, operands=ordered, fast_path=fast)


def _formula(real: Formula, operands: Operands) -> Formula:
    return Formula(
        tuple(_statement(s, operands) for s in real.statements), real.lines, real.indices
    )


def _fast_path(real: Formula, operands: Operands) -> FastPath | None:
    """The same in 32 bits, for when its sums of run-time length are short enough for that."""
    if not any(size.follows for size in operands.sizes.values()):
        return None
    operands.short_sums = {}
    formula = _formula(real, operands)
    return FastPath(formula, tuple(operands.short_sums.items())) if operands.short_sums else None


def _statement(statement: Statement, operands: Operands) -> Statement:
    target, dtype = statement.target, operands.dtype(statement.target)
    if not operands.is_whole(target):
        found = forms.product(statement.value, operands) if dtype == I64 else None
        value = stored((found and found.exact()) or _real(statement.value, operands), dtype)
        return Statement(replace(target, dtype=dtype), value, statement.accumulate)
    if statement.accumulate:
        raise UnfitError(
            f"{target.operand} is rounded once, so use a formula with = and its old value as a term"
        )
    inner, result = forms.activated(statement.value, Result(operands, target))
    value = forms.in_integers(inner, result) or result.quantised(_real(inner, operands))
    return Statement(operands.raw(target), value)


def _real(node: Expression, operands: Operands) -> Expression:
    """With the operands dequantised, or else their products if those can be summed exactly."""
    if isinstance(node, Element):
        if not operands.is_whole(node):
            return converted(replace(node, dtype=operands.dtype(node)), F32)
        steps = converted(operands.centred(node, F32), F32)
        if uniform(operands.scale(node)) == 1:
            return steps
        return fold("mul", steps, operands.scale_of(node), dtype=F32)
    if isinstance(node, Literal):
        return node
    if (found := forms.product(node, operands)) and (found.summed or found.bias):
        if found.has_one_unit:
            return found.real()
        if found.bias:
            raise UnfitError("a scale varies along a summed index, so the bias needs a scale too")
    return replace(node, arguments=tuple(_real(x, operands) for x in node.arguments))
