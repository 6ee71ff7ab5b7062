"""Whole C functions: a kernel, a family's entry, or a shared routine."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from einsmith.emit import arenas, steps
from einsmith.emit.calls import Call, call
from einsmith.emit.driver import driver
from einsmith.emit.signature import (
    Form,
    arguments,
    forms,
    level_name,
    number_parameters,
    part_names,
    rest_name,
    signature,
    size_parameter,
)
from einsmith.m4 import shield
from einsmith.model.kernel import Kernel, Options
from einsmith.plan.ir import dump
from einsmith.plan.ir.driver import Driver
from einsmith.plan.ir.steps import Block, Borrowing, Routine, borrowing_of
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
        name = inline or level_name(self.library, kernel, self.target)
        linkage = "inline" if inline else _linkage(function.options)
        # A fused kernel says how each of its stages is computed above that stage.
        fused = function.schedule.strategy == "sequence"
        note = f"{formula}." if fused else f"{formula}: {dump.one_line(function.schedule)}."
        # A family's other sizes have their own function, so that a jump to a member saves nothing.
        own = rest_name(self.library, kernel, self.target) if members else name
        calls = [call("BLANK"), call("NOTE", note)]
        if borrowing := borrowing_of(function.body):
            calls += self._borrowing(kernel, borrowing, own, linkage, bool(members))
        else:
            calls += self._code(kernel, function.body, own, linkage, bool(members))
        if members:
            calls += [
                call("BLANK"),
                call("FUNCTION", linkage, name),
                *self._switch(kernel, members),
            ]
            calls += [call("FORWARD", own, arguments(kernel)), steps.CLOSE]
        for form in () if inline else forms(kernel)[1:]:
            body = [*self._switch(kernel, members, form), *self._companion(function, own, form)]
            unused = _unused(["context"], body) if not borrowing else []
            unused = _unused(arguments(kernel, form), body) if form == "bytes" else unused
            calls += [*self._head(kernel, form, linkage), *unused, *body, steps.CLOSE]
        return calls

    def _code(
        self,
        kernel: Kernel,
        block: Block,
        name: str,
        linkage: str,
        declare: bool,
        borrowed: Sequence[str] = (),
    ) -> list[Call]:
        """A function that computes the kernel. With `borrowed` arrays, it also takes the arena."""
        body = steps.body(block, steps.Context(self.routine_name, borrowed=borrowed))
        used = steps.words(body)
        sizes = [
            call("LET", own, call("SIGNED", name))
            for name, own in number_parameters(kernel).items()
            if own != name and shield(own) in used
        ]
        body = [*sizes, *body, call("RETURN" if kernel.returns_status else "LEAVE")]
        head = [*signature(kernel), *[call("TAKES_ARENA")] * bool(borrowed)]
        head += [*[call("PROTOTYPE", name)] * declare, *_opening(linkage, name, body)]
        return [*head, *_unused(arguments(kernel), body), *body, steps.CLOSE]

    def _borrowing(
        self, kernel: Kernel, borrowing: Borrowing, own: str, linkage: str, declare: bool
    ) -> list[Call]:
        """The kernel's code with an arena and without, the arena's layout, and `own`."""
        layout, in_arena, on_stack = part_names(self.library, kernel, self.target)
        calls = self._code(kernel, borrowing.body, in_arena, linkage, True, list(borrowing.arrays))
        places = arenas.places(borrowing)
        calls += [*signature(kernel, "bytes"), call("BEGIN_LAYOUT", layout)]
        calls += [*_unused(arguments(kernel, "bytes"), places), *places, call("END_LAYOUT")]
        calls.append(call("BLANK"))
        if borrowing.fallback is not None and not borrowing.heap:
            return calls + self._code(kernel, borrowing.fallback, own, linkage, declare)
        if borrowing.fallback is not None:
            calls += [
                *self._code(kernel, borrowing.fallback, on_stack, "small", True),
                call("BLANK"),
            ]
        lending = level_name(self.library, kernel, self.target, "context")
        calls += [*signature(kernel), *[call("PROTOTYPE", own)] * declare]
        calls.append(call("FUNCTION", linkage, own))
        return [
            *calls,
            call("FORWARD", lending, [call("NO_CONTEXT"), *arguments(kernel)]),
            steps.CLOSE,
        ]

    def _companion(self, function: Function, own: str, form: Form) -> list[Call]:
        """The body of the function for the arena's size, or of that which takes a context."""
        kernel, borrowing = function.kernel, borrowing_of(function.body)
        if not borrowing:
            given = call("FORWARD", own, arguments(kernel))
            return [call("GIVE_NO_BYTES") if form == "bytes" else given]
        layout, in_arena, on_stack = part_names(self.library, kernel, self.target)
        measure = call("MEASURE", layout, len(borrowing.arrays), arguments(kernel, "bytes"))
        if form == "bytes":
            return [measure, call("GIVE_BYTES")]
        fallback = "" if borrowing.fallback is None else on_stack if borrowing.heap else own
        return [measure, call("FIND_ARENA", in_arena, arguments(kernel), borrowing.heap, fallback)]

    def twin(self, kernel: Kernel, original: Kernel) -> list[Call]:
        """A kernel that is the same as another."""
        calls = []
        for form in forms(kernel):
            calls += self._head(kernel, form, _linkage(kernel.options))
            calls += [self._forward("FORWARD", original, form), steps.CLOSE]
        return calls

    def _head(self, kernel: Kernel, form: Form, linkage: str) -> list[Call]:
        name = level_name(self.library, kernel, self.target, form)
        return [call("BLANK"), *signature(kernel, form), call("FUNCTION", linkage, name)]

    def _forward(self, macro: str, kernel: Kernel, form: Form) -> Call:
        if form not in forms(kernel):  # a member that is too small to want an arena
            return call("GIVE_NO_BYTES") if form == "bytes" else self._forward(macro, kernel, "row")
        name = level_name(self.library, kernel, self.target, form)
        return call(macro, name, arguments(kernel, form))

    def _switch(
        self, entry: Kernel, members: Sequence[Kernel], form: Form = "row", depth: int = 0
    ) -> Iterator[Call]:
        if not members:
            return
        listed = [x for x in entry.size_arguments if x not in members[0].size_arguments]
        if depth == len(listed):
            yield self._forward("FORWARD_NOW", members[0], form)
            return
        groups: dict[int, list[Kernel]] = {}
        for member in members:
            groups.setdefault(member.sizes[listed[depth]].offset, []).append(member)
        yield call("SWITCH", size_parameter(listed[depth]))
        for value, group in sorted(groups.items()):
            yield from (call("CASE", value), *self._switch(entry, group, form, depth + 1))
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
