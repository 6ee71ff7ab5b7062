"""Register pressure in straight-line code."""

from collections.abc import Iterable, Iterator

from einsmith.plan.ir.steps import (
    Argument,
    Block,
    Define,
    Op,
    Rarely,
    Scope,
    Step,
    StoreValue,
    Value,
)


def most_alive(block: Block, kept: Iterable[Value] = ()) -> int:
    """The most values that are defined or used in a block, and are needed at one time. Those that
    are `kept` are needed after it too."""
    alive = set(kept)
    most = 0
    for step in reversed(list(_in_order(block))):
        if isinstance(step, Define):
            alive.discard(step.value)
            alive.update(values_in(step.expression))
        elif isinstance(step, StoreValue):
            alive.add(step.value)
        most = max(most, len(alive))
    return most


def _in_order(block: Block) -> Iterator[Step]:
    for step in block:
        match step:
            case Scope(inner) | Rarely(otherwise=inner):
                yield from _in_order(inner)
            case _:
                yield step


def values_in(x: Argument) -> list[Value]:
    if isinstance(x, Op):
        return [value for argument in x.arguments for value in values_in(argument)]
    return [x] if isinstance(x, Value) else []
