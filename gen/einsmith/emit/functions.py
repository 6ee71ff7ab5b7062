"""Whole C functions: a kernel, a family's entry, or a shared routine."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from einsmith.emit import steps
from einsmith.emit.calls import Call, call
from einsmith.emit.driver import driver
from einsmith.emit.signature import (
    arguments,
    level_name,
    number_parameters,
    rest_name,
    signature,
    size_parameter,
)
from einsmith.m4 import shield
from einsmith.model.kernel import Kernel, Options
from einsmith.plan.ir import dump
from einsmith.plan.ir.driver import Driver
from einsmith.plan.ir.steps import Routine
from einsmith.plan.planner import Function
from einsmith.targets import Target

_DOUBLES = re.compile(r"(f64|c128)(x\d+)?")


@dataclass(frozen=True)
class Writer:
    """Writes the functions of one library for one target."""

    library: str
    target: Target

    def routine_name(self, routine: Routine) -> str:
        return f"es_{self.library}_{self.target.name}_{routine.name}"

    def prototype(self, routine: Routine) -> list[Call]:
        return [*_routine_signature(routine), call("PROTOTYPE", self.routine_name(routine))]

    def routine(self, routine: Routine, options: Options) -> list[Call]:
        name = self.routine_name(routine)
        head = [call("BLANK"), call("NOTE", routine.note), *_routine_signature(routine)]
        if routine.body and isinstance(routine.body[0], Driver):
            return [*head, driver(name, routine.body[0], self.routine_name)]
        body = steps.body(routine.body, steps.Context(self.routine_name))
        parameters = [name for name, _ in (*routine.inputs, routine.output)] + list(routine.numbers)
        return [
            *head,
            *_opening(_linkage(options), name, body),
            *_unused(parameters, body),
            *body,
            call("LEAVE"),
            steps.CLOSE,
        ]

    def kernel(self, function: Function, inline: str = "") -> list[Call]:
        """`inline` names an inline form."""
        kernel, formula, members = function.kernel, function.kernel.formula, function.members
        body = steps.body(function.body, steps.Context(self.routine_name))
        used = steps.words(body)
        sizes = [
            call("LET", own, call("SIGNED", name))
            for name, own in number_parameters(kernel).items()
            if own != name and shield(own) in used
        ]
        body = [*sizes, *body, call("RETURN" if kernel.returns_status else "LEAVE")]
        name = inline or level_name(self.library, kernel, self.target)
        linkage = "inline" if inline else _linkage(function.options)
        # A fused kernel says how each of its stages is computed above that stage.
        fused = function.schedule.strategy == "sequence"
        note = f"{formula}." if fused else f"{formula}: {dump.one_line(function.schedule)}."
        head = [call("BLANK"), call("NOTE", note), *signature(kernel)]
        ending = [*_unused(arguments(kernel), body), *body, steps.CLOSE]
        if not members:
            return [*head, *_opening(linkage, name, body), *ending]
        # Other sizes have a function of their own, so that the jump to a member saves no registers.
        rest = rest_name(self.library, kernel, self.target)
        return [
            *(*head, call("PROTOTYPE", rest), *_opening(linkage, rest, body), *ending),
            *(call("BLANK"), call("FUNCTION", linkage, name), *self._switch(kernel, members)),
            *(call("FORWARD", rest, arguments(kernel)), steps.CLOSE),
        ]

    def twin(self, kernel: Kernel, original: Kernel) -> list[Call]:
        """A kernel that is the same as another."""
        name = level_name(self.library, kernel, self.target)
        head = [call("BLANK"), *signature(kernel), call("FUNCTION", _linkage(kernel.options), name)]
        return [*head, self._forward("FORWARD", original), steps.CLOSE]

    def _forward(self, macro: str, kernel: Kernel) -> Call:
        return call(macro, level_name(self.library, kernel, self.target), arguments(kernel))

    def _switch(self, entry: Kernel, members: Sequence[Kernel], depth: int = 0) -> Iterator[Call]:
        if not members:
            return
        listed = [x for x in entry.size_arguments if x not in members[0].size_arguments]
        if depth == len(listed):
            yield self._forward("FORWARD_NOW", members[0])
            return
        groups: dict[int, list[Kernel]] = {}
        for member in members:
            groups.setdefault(member.sizes[listed[depth]].offset, []).append(member)
        yield call("SWITCH", size_parameter(listed[depth]))
        for value, group in sorted(groups.items()):
            yield from (call("CASE", value), *self._switch(entry, group, depth + 1))
            if depth + 1 < len(listed):
                yield call("BREAK")
        yield steps.CLOSE


def _linkage(options: Options) -> str:
    return "small" if options.small else "extern"


def _opening(linkage: str, name: str, body: Sequence[Call]) -> list[Call]:
    doubles = linkage == "extern" and any(map(_DOUBLES.fullmatch, steps.words(body)))
    return [*[call("ON_DOUBLES")] * doubles, call("FUNCTION", linkage, name)]


def _routine_signature(routine: Routine) -> list[Call]:
    return [
        call("SIGNATURE"),
        *(
            call("TAKES_OUTPUT" if name in routine.written else "TAKES_INPUT", name, dtype)
            for name, dtype in routine.inputs
        ),
        call("TAKES_OUTPUT", *routine.output),
        *(call("TAKES_NUMBER", name) for name in routine.numbers),
    ]


def _unused(parameters: Sequence[str], body: Sequence[Call]) -> list[Call]:
    used = steps.words(body)
    return [call("UNUSED", name) for name in parameters if shield(name) not in used]
