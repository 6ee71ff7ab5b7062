"""Straight-line code and epilogues, as calls of the macros in templates/kernel/instructions.m4."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial, reduce

from einsmith.emit.calls import Call, call
from einsmith.emit.numbers import bare, factor, index, number
from einsmith.m4 import shield
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.names import OUTPUT, OUTPUT_ROW_STRIDE
from einsmith.plan.ir.numbers import Number, Poly

Pointers = Mapping[str, str]  # the C name for each role that a Bind has given


def instructions(step: ir.Step, pointers: Pointers) -> Iterator[Call]:
    match step:
        case ir.Update(value, expression, declares=False):
            yield Call(f"ASSIGN({_name(value.name)}, «{_expression(expression, pointers)}»)")
        case ir.Update(value, expression):
            yield _variable(value, expression, pointers)
        case ir.Define(value, expression, pinned=False):
            source = _expression(expression, pointers)
            yield Call(f"LET_VALUE({value.type}, {_name(value.name)}, «{source}»)")
        case ir.Define(value, expression):
            yield from (
                _variable(value, expression, pointers),
                call("V_KEEP", str(value.type), value.name),
            )
        case ir.Clear(value):
            yield _variable(value, ir.Op("identity", value.type, ("add",)), pointers)
        case ir.Op():
            yield _expression(step, pointers)
        case ir.Term():
            for inner in step.code:
                yield from instructions(inner, pointers)
        case ir.StoreTile():
            if isinstance(step.row, Poly):
                # Or a compiler works out every result's address ahead of the loops, and spills.
                yield call("LET_CONCEALED", OUTPUT_ROW_STRIDE, factor(step.row))
            yield from _epilogue(step.epilogue, pointers, step.results, step.stride, step.writes)
        case ir.StoreValue(name, value, epilogue):
            if epilogue.divisor is not None or epilogue.accumulate != 0 or epilogue.epilogue_ops:
                value = ir.Value(name, value.type)
                yield _variable(value, step.value, pointers)
            result = ir.Result(value, step.index, step.count, *step.cell, step.count)
            pointers = {**pointers, OUTPUT: pointers[step.output]}
            yield from _epilogue(epilogue, pointers, [result], step.stride)


def any_nonzero(scalars: Sequence[ir.Expression], pointers: Pointers) -> Call:
    """A condition. It is left quoted, since a word may define a helper as it expands."""
    return reduce(partial(call, "EITHER"), (_expression(x, pointers) for x in scalars))


@cache
def _name(name: str) -> Call:
    return Call(shield(name))


def _variable(value: ir.Value, first: ir.Argument, pointers: Pointers) -> Call:
    return call("VARIABLE", str(value.type), value.name, _expression(first, pointers))


def _expression(x: ir.Argument, pointers: Pointers) -> Call:
    if isinstance(x, ir.Value):
        return _name(x.name)
    if isinstance(x, ir.Op):
        arguments = [str(x.type), *(_expression(item, pointers) for item in x.arguments)]
        if x.word == "build":
            arguments[1:] = [f"«{', '.join(arguments[1:])}»"]
        if x.indices:
            parts = 2 if x.type.dtype.kind == "complex" else 1
            indices = (str(lane * parts + part) for lane in x.indices for part in range(parts))
            arguments.append(f"«{', '.join(indices)}»")
        return Call(f"V_{x.word.upper()}({', '.join(arguments)})")
    if isinstance(x, ir.Load):
        return _read(x, pointers[x.source])
    return Call(shield(x)) if isinstance(x, str) else factor(x)


@lru_cache(maxsize=1 << 14)
def _read(x: ir.Load, pointer: str) -> Call:
    place = (index(x.offset), factor(x.lanes), factor(x.stride))
    return bare("READ", pointer, x.form, str(x.type), *place)


def _epilogue(
    epilogue: ir.Epilogue,
    pointers: Pointers,
    results: Sequence[ir.Result],
    stride: Number | None,
    writes: bool = True,
) -> Iterator[Call]:
    """Each op is applied to every result before the next. So all of the old output is read
    before any is written, as it must be where results overlap."""
    if epilogue.divisor is not None:
        for x in results:
            yield _apply("mean", x.value, [x.value.name, number(epilogue.divisor)])
    for op in epilogue.epilogue_ops:
        if op.unless_zero:
            yield call("UNLESS_ZERO", pointers[op.inputs[0].name], op.inputs[0].dtype)
        for x in results:
            arguments: list[str] = [
                _operand(operand, pointers[operand.name], x) for operand in op.inputs
            ]
            arguments.insert(op.place, x.value.name)
            yield _apply(op.word, x.value, arguments)
        yield from [call("CLOSE")] * op.unless_zero
    if isinstance(epilogue.accumulate, Poly):
        yield call("ONLY_IF", bare("NOT_ZERO", number(epilogue.accumulate)))
    for x in results if epilogue.accumulate != 0 else ():
        old = ir.Load(OUTPUT, epilogue.read, x.value.type, x.index, x.count, stride)
        yield _apply(epilogue.reduction, x.value, [x.value.name, _expression(old, pointers)])
    yield from [call("CLOSE")] * isinstance(epilogue.accumulate, Poly)
    for x in results if writes else ():
        place = (index(x.index), factor(x.count), factor(stride))
        yield call(
            "WRITE", pointers[OUTPUT], epilogue.write, str(x.value.type), *place, x.value.name
        )


def _apply(word: str, value: ir.Value, arguments: Sequence[str]) -> Call:
    return call("ASSIGN", value.name, bare(f"V_{word.upper()}", str(value.type), *arguments))


def _operand(operand: ir.EpilogueOperand, pointer: str, result: ir.Result) -> Call:
    type = bare("LIKE", str(result.value.type), operand.dtype.name)
    place = (index(result.index_in(operand)), factor(result.lanes), factor(operand.lane))
    return bare("READ", pointer, operand.form, type, *place)
