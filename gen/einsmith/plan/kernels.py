"""Plan a whole kernel: state its formula as a problem, and guard the sizes that may be 0."""

from dataclasses import dataclass, replace

from einsmith.model import dtypes
from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.dtypes import Dtype
from einsmith.model.formula import Access
from einsmith.model.kernel import Kernel
from einsmith.plan import threads
from einsmith.plan.machine import Machine, unsigned
from einsmith.plan.numbers import Number, product, variable
from einsmith.plan.problem import Problem, View, dense_strides
from einsmith.plan.search import Search
from einsmith.plan.steps import Block, Branch, Plan, Return, Test
from einsmith.plan.streaming import streamed


def candidates(kernel: Kernel, machine: Machine) -> list[Plan]:
    """The plans for a kernel's whole body, from the cheapest."""
    problem = _problem(kernel)
    sizes = kernel.sizes
    if any(problem.extents[x] == 0 for x in problem.free):
        return [Plan("nothing to do", 0, tuple)]
    empty_sum = _EmptySum(problem, kernel.contraction.arithmetic.accumulator, machine)
    if any(problem.extents[x] == 0 for x in problem.summed):
        plans = [Plan("an empty sum", 0, empty_sum.steps)]
    elif kernel.threads:
        name = f"chunk_{'row' if kernel.public else 'any'}_{kernel.name}"
        plans = [threads.plan(problem.simplified(), name, Search(machine).solve)]
    else:
        wide = machine.target.wide_cost
        found = Search(machine).candidates(problem)
        plans = [
            plan if plan.narrow else replace(plan, cycles=plan.cycles + wide) for plan in found
        ]
        plans.sort(key=lambda plan: plan.cycles)

    def guards() -> Block:
        steps: Block = ()
        for letter, extent in problem.extents.items():
            if sizes[letter].follows and sizes[letter].offset <= 0:
                body = () if letter in problem.free else empty_sum.steps()
                steps += (Branch((Test("at_least", 0, extent),), (*body, Return())),)
        return steps

    def finished(body: Block) -> Block:
        return streamed(problem, machine, body) if kernel.public and not kernel.threads else body

    def guarded(plan: Plan) -> Plan:
        return replace(plan, steps=lambda: guards() + finished(plan.steps()))

    return list(map(guarded, plans))


@dataclass(frozen=True)
class _EmptySum:
    """Writes the reduction's identity."""

    problem: Problem
    accumulator: Dtype  # the arithmetic's own: the problem may hold truth values in wider lanes
    machine: Machine

    def steps(self) -> Block:
        problem = self.problem
        undefined = problem.divisor is not None and problem.accumulator.kind in ("float", "complex")
        if problem.accumulate and not undefined:
            return ()
        fill = replace(
            problem,
            extents={x: problem.extents[x] for x in problem.free},
            inputs=(),
            work=self.accumulator,
            accumulator=self.accumulator,
            operation="mul",
            reduction=problem.reduction.removesuffix("_number"),
            divisor=0 if undefined else None,
            threads=False,
        )
        scalar = replace(self.machine, target=replace(self.machine.target, widths=()))
        return Search(scalar).solve(fill).steps()


def _problem(kernel: Kernel) -> Problem:
    formula, arithmetic = kernel.contraction, kernel.contraction.arithmetic
    extents: dict[str, Number] = {}
    for letter in (*formula.target.indices, *formula.indices):
        size = kernel.sizes[letter]
        extents[letter] = size.offset + (variable(f"n_{size.follows}") if size.follows else 0)

    def view(access: Access, dtype: Dtype) -> View:
        strides = kernel.by_name[access.operand].strides
        given = {s.index: variable(f"s{s.axis}_{access.operand}") for s in strides}
        return View(
            f"p_{access.operand}",
            dtype,
            dense_strides(access.indices, extents) | given,
            dense=not given,
        )

    operation, reduction = arithmetic.operation, arithmetic.reduction
    work, accumulator = arithmetic.casts[0].working, arithmetic.accumulator
    inputs = tuple(map(view, formula.inputs, kernel.contraction.dtypes))
    output = view(formula.target, arithmetic.result)
    summed = formula.summed
    divisor = product(extents[x] for x in summed) if reduction == "mean" and summed else None
    reduction = "add" if reduction == "mean" else reduction

    if len(inputs) == 1:
        operation, work = "mul", accumulator
        if not summed and not formula.accumulate:
            inputs, output, work = _as_copy(inputs[0], arithmetic.casts[0], accumulator, output)
            return Problem(
                extents, inputs, output, "mul", "add", work, work, threads=kernel.threads
            )
    elif operation in COMPARISONS:
        if len(set(arithmetic.casts)) > 1:
            operation += "_su" if work == dtypes.I64 else "_us"
            work = dtypes.U64
        if accumulator == dtypes.BOOL and work.kind != "complex":
            # Truth values stay in lanes as wide as the inputs' until they are stored.
            accumulator, reduction = unsigned(work.size), "min" if reduction == "min" else "or"
            if output.dtype == dtypes.BOOL:
                output = replace(output, dtype=dtypes.U8)
            elif formula.accumulate:
                accumulator, reduction = dtypes.BOOL, arithmetic.reduction
    elif work == accumulator == dtypes.BOOL:
        operation = {"and": "mul", "min": "mul"}.get(operation, operation)
        reduction = {"or": "add", "max": "add"}.get(reduction, reduction)

    inputs = tuple(_cast(v, cast, work) for v, cast in zip(inputs, arithmetic.casts, strict=True))
    return Problem(
        extents,
        inputs,
        output,
        operation,
        reduction,
        work,
        accumulator,
        int(formula.accumulate),
        divisor,
        threads=kernel.threads,
    )


def _cast(view: View, cast: Dtype, work: Dtype) -> View:
    """The view with its cast, unless going straight to `work` gives the same value."""
    exact = view.dtype.size == 1 and cast in (dtypes.F16, dtypes.BF16)
    return view if exact or cast in (view.dtype, work) else replace(view, cast=cast)


def _as_copy(
    source: View, cast: Dtype, accumulator: Dtype, output: View
) -> tuple[tuple[View, ...], View, Dtype]:
    """A lone input with no sum is converted as it is loaded, or if it narrows, as stored."""
    result = output.dtype
    if cast.working != accumulator or cast not in (source.dtype, result):
        return (_cast(source, cast, accumulator),), output, accumulator
    if cast == result and result.size < source.dtype.size:
        return (source,), output, source.dtype.working
    return (_cast(source, cast, accumulator),), output, accumulator
