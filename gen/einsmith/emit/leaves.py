"""The steps that hold no others: a tile's binds, terms and stores, and wirings."""

from collections.abc import Callable, Iterator
from functools import partial

from einsmith.emit import data
from einsmith.emit.calls import Call, call
from einsmith.emit.numbers import bare, factor, number, pointer
from einsmith.plan.ir.numbers import Poly
from einsmith.plan.ir.steps import (
    Bind,
    Clear,
    Constant,
    Epilogue,
    EpilogueOperand,
    Fence,
    Fetch,
    Instruction,
    Read,
    Repeat,
    Step,
    StoreTile,
    StoreValue,
    Term,
    Update,
)


def _accumulating(epilogue: Epilogue, accumulation: Call) -> list[Call]:
    if isinstance(epilogue.accumulate, int):
        return [accumulation] if epilogue.accumulate else []
    return [
        call("ONLY_IF", bare("NOT_ZERO", number(epilogue.accumulate))),
        accumulation,
        call("CLOSE"),
    ]


def _finishes(
    epilogue: Epilogue, macro: str, tap: Callable[[EpilogueOperand], Call]
) -> Iterator[Call]:
    for finish, epilogue_operands in epilogue.epilogue_ops:
        arguments = list(map(tap, epilogue_operands))
        arguments.insert(finish.place, call("THE_SUM"))
        step = call(macro, finish.word, arguments)
        if finish.unless_zero:
            yield from (
                call("UNLESS_ZERO", epilogue_operands[0].name, epilogue_operands[0].dtype),
                step,
                call("CLOSE"),
            )
        else:
            yield step


def _tile_tap(tap: EpilogueOperand) -> Call:
    return call("TAP", tap.name, tap.form, tap.dtype, factor(tap.row), factor(tap.lane))


def _wire_tap(store: StoreValue, tap: EpilogueOperand) -> Call:
    index = store.cell[0] * (tap.row or 0) + store.cell[1] * (tap.lane or 0)
    where = (number(index), factor(store.count), factor(tap.lane))
    return call("WIRE_TAP", tap.name, tap.form, tap.dtype, *where)


def leaf(step: Step) -> Iterator[Call]:
    match step:
        case Bind(view=view):
            yield call(
                "VIEW",
                step.name,
                not step.writable,
                pointer(view),
                view.dtype,
                view.cast or view.dtype,
                factor(view.partner),
                step.concealed,
            )
        case Term():
            if step.as_written:
                yield call("V_AS_WRITTEN", "i64")
            count = factor(step.count)
            yield call(
                "STEP",
                factor(step.position),
                step.split,
                step.first,
                count,
                step.overrun,
                step.pad,
                step.settle,
            )
        case StoreTile(epilogue=epilogue):
            row = factor(step.row)
            if isinstance(step.row, Poly):
                yield call("LATE", "out_row", row)
                row = Call("out_row")
            yield call("OUTPUT", row, factor(step.column), step.whole, step.overrun)
            if epilogue.divisor is not None:
                yield call("DIVIDE", number(epilogue.divisor))
            yield from _finishes(epilogue, "FINISH", _tile_tap)
            yield from _accumulating(epilogue, call("ACCUMULATE", epilogue.read))
            yield from [call("WRITE_OUT", epilogue.write)] * step.writes
        case Constant():
            yield data.pointer(step)
        case Fetch():
            yield call("FETCH", step.name, step.table, number(step.index))
        case Clear(value=value):
            yield call("WIRE_CLEAR", value.name, str(value.type))
        case Update(value=value):
            names = [operand.name for operand in step.operands]
            macro = "WIRE_BEGIN" if step.declares else "WIRE_UPDATE"
            yield call(macro, value.name, step.word, str(value.type), *names)
        case Fence():
            yield call("FENCE", str(step.vector))
        case Read(value=value):
            place = (number(step.index), factor(step.count))
            macro = "WIRE_KEEP" if step.kept else "WIRE_READ"
            yield call(macro, value.name, str(value.type), step.source, step.form, *place)
        case Repeat(value=value):
            yield call(
                "WIRE_REPEAT",
                value.name,
                str(value.type),
                step.source,
                step.size,
                number(step.index),
            )
        case Instruction(value=value):
            parts = 2 if step.type.dtype.kind == "complex" else 1
            indices = [index * parts + part for index in step.indices for part in range(parts)]
            names = [operand.name for operand in step.operands]
            yield call(
                "WIRE",
                value.name,
                str(value.type),
                step.word,
                str(step.type),
                *names,
                *([indices] if indices else []),
            )
        case StoreValue(epilogue=epilogue):
            changes = (
                epilogue.divisor is not None or epilogue.accumulate != 0 or epilogue.epilogue_ops
            )
            result = (step.name if changes else step.value.name, str(step.value.type))
            where = (number(step.index), factor(step.count), factor(step.stride))
            if changes:
                yield call("WIRE_RESULT", *result, step.value.name)
            if epilogue.divisor is not None:
                yield call("WIRE_DIVIDE", *result, number(epilogue.divisor))
            yield from _finishes(epilogue, "WIRE_FINISH", partial(_wire_tap, step))
            joining = call("WIRE_ACCUMULATE", *result, epilogue.reduction, epilogue.read, *where)
            yield from _accumulating(epilogue, joining)
            yield call("WIRE_STORE", *result, epilogue.write, *where)
