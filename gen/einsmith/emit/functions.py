"""Whole C functions: a kernel, a family's entry, or a shared routine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from einsmith.emit import arenas, lookups, steps
from einsmith.emit.calls import Call, call
from einsmith.emit.driver import driver
from einsmith.emit.numbers import factor
from einsmith.emit.signature import (
    Form,
    arguments,
    forms,
    general_name,
    level_name,
    number_parameters,
    part_names,
    rest_name,
    routine_numbers,
    routine_signature,
    signature,
    threaded_name,
)
from einsmith.model.kernel import Kernel, Options
from einsmith.plan.ir import dump
from einsmith.plan.ir.driver import SharedDriver
from einsmith.plan.ir.steps import (
    Block,
    Borrowing,
    Loop,
    Routine,
    borrowing_of,
    uses_threads,
    weight,
)
from einsmith.plan.planner import Function
from einsmith.targets import Target

# Up to this many statements, a threaded kernel does little but pick a routine. Both its forms then
# have the code, since one more call would show at small sizes.
REPEATED_WEIGHT = 400
_DOUBLES = re.compile(r"(f64|c128)(x\d+)?")


@dataclass(frozen=True)
class Writer:
    """Writes the functions of one library for one target."""

    library: str
    target: Target

    def routine_name(self, routine: Routine) -> str:
        return f"es_{self.library}_{self.target.name}_{routine.name}"

    def prototype(self, routine: Routine) -> list[Call]:
        head = routine_signature(routine, routine.takes_context)
        return [*head, call("PROTOTYPE", self.routine_name(routine))]

    def routine(self, routine: Routine, options: Options) -> list[Call]:
        name = self.routine_name(routine)
        head = [call("BLANK"), call("NOTE", routine.note)]
        match routine.body:
            case (SharedDriver() as step,):
                head += routine_signature(routine, False)
                return [*head, *driver(name, step, self.routine_name)]
            case (Loop(parallel=True) as loop,):
                return head + self._parallel_loop(routine, loop, options)
        head += routine_signature(routine, routine.takes_context)
        body = steps.body(routine.body, steps.Context(self.routine_name))
        numbers = routine_numbers(routine)
        body = [*steps.signed(numbers, body), *body]
        parameters = [name for name, _ in (*routine.inputs, routine.output)] + list(numbers)
        return [
            *head,
            *_opening("small" if routine.small else _linkage(options), name, body),
            *steps.unused(parameters, body),
            *body,
            call("RETURN" if routine.returns_status else "LEAVE"),
            steps.CLOSE,
        ]

    def _parallel_loop(self, routine: Routine, loop: Loop, options: Options) -> list[Call]:
        """A function for one turn, and the routine, which shares the turns among threads."""
        name, nested = self.routine_name(routine), uses_threads(loop.body)
        return [
            *routine_signature(routine, nested),
            call("BEGIN_PART", name),
            call("TASK_START", loop.counter, factor(loop.step)),
            *steps.body(loop.body, steps.Context(self.routine_name)),
            call("END_PART"),
            *routine_signature(routine, True),
            call("FUNCTION", _linkage(options), name),
            call("SHARE_TURNS", factor(loop.stop), factor(loop.step), nested),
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
        # So have the sizes for which the entry has no jump to a micro-kernel.
        found, others = function.jumps
        general = general_name(self.library, kernel, self.target)
        calls = [call("BLANK"), call("NOTE", note)]
        if borrowing := borrowing_of(function.body):
            calls += self._borrowing(kernel, borrowing, own, linkage, bool(members))
        elif found:
            declared = [call("PROTOTYPE", x) for x in (general, *[own] * bool(members))]
            calls = [call("BLANK"), *signature(kernel), *declared, *calls]
            calls.append(call("FUNCTION", linkage, own))
            calls += lookups.taking(kernel, found, self.routine_name)
            calls += [call("FORWARD", general, arguments(kernel)), steps.CLOSE, call("BLANK")]
            calls += self._plain(kernel, others, general, linkage, False)
        else:
            calls += self._plain(kernel, function.body, own, linkage, bool(members))
        if members:
            calls += [
                call("BLANK"),
                call("FUNCTION", linkage, name),
                *lookups.switch(kernel, members, partial(self._forward, "FORWARD_NOW", form="row")),
            ]
            calls += [call("FORWARD", own, arguments(kernel)), steps.CLOSE]
        for form in () if inline else forms(kernel)[1:]:
            if form == "lookup":
                head = self._head(kernel, form, linkage)
                lookup = lookups.Lookup(self.library, self.target, kernel, self.routine_name)
                calls += lookup.function(head, members, found, general if found else own)
                continue
            body = [
                *lookups.switch(kernel, members, partial(self._forward, "FORWARD_NOW", form=form))
            ]
            body += self._companion(function, own, form)
            unused = steps.unused(["context"], body) if not borrowing else []
            unused = steps.unused(arguments(kernel, form), body) if form == "bytes" else unused
            calls += [*self._head(kernel, form, linkage), *unused, *body, steps.CLOSE]
        return calls

    def _plain(
        self, kernel: Kernel, block: Block, own: str, linkage: str, declare: bool
    ) -> list[Call]:
        """`own`, for code with no arena; and if that uses threads, the same with a context."""
        if not _takes_context(kernel, block):
            return self._code(kernel, block, own, linkage, declare)
        name = threaded_name(self.library, kernel, self.target)
        calls = [*self._code(kernel, block, name, linkage, True), call("BLANK")]
        if linkage == "extern" and weight(block) <= REPEATED_WEIGHT:
            return calls + self._code(kernel, block, own, linkage, declare, with_context=False)
        return [
            *calls,
            *signature(kernel),
            *[call("PROTOTYPE", own)] * declare,
            call("FUNCTION", linkage, own),
            call("FORWARD", name, [*arguments(kernel), call("NO_CONTEXT")]),
            steps.CLOSE,
        ]

    def _code(
        self,
        kernel: Kernel,
        block: Block,
        name: str,
        linkage: str,
        declare: bool,
        borrowed: Sequence[str] = (),
        with_context: bool = True,
    ) -> list[Call]:
        """A function that computes the kernel. After the kernel's arguments it takes the context,
        if it uses threads, and then the arena, if it has `borrowed` arrays."""
        takes_context = with_context and _takes_context(kernel, block)
        lender = "context" if takes_context else call("NO_CONTEXT")
        body = steps.body(block, steps.Context(self.routine_name, borrowed=borrowed, lender=lender))
        sizes = steps.signed(number_parameters(kernel), body)
        body = [*sizes, *body, call("RETURN" if kernel.returns_status else "LEAVE")]
        head = [*signature(kernel), *[call("TAKES_CONTEXT")] * takes_context]
        head += [call("TAKES_ARENA")] * bool(borrowed)
        head += [*[call("PROTOTYPE", name)] * declare, *_opening(linkage, name, body)]
        return [*head, *steps.unused(arguments(kernel), body), *body, steps.CLOSE]

    def _borrowing(
        self, kernel: Kernel, borrowing: Borrowing, own: str, linkage: str, declare: bool
    ) -> list[Call]:
        """The kernel's code with an arena and without, the arena's layout, and `own`."""
        layout, in_arena, on_stack = part_names(self.library, kernel, self.target)
        calls = self._code(kernel, borrowing.body, in_arena, linkage, True, list(borrowing.arrays))
        places = arenas.places(borrowing)
        calls += [*signature(kernel, "bytes"), call("BEGIN_LAYOUT", layout)]
        calls += [*steps.unused(arguments(kernel, "bytes"), places), *places, call("END_LAYOUT")]
        calls.append(call("BLANK"))
        if borrowing.fallback is not None and not borrowing.heap:
            return calls + self._plain(kernel, borrowing.fallback, own, linkage, declare)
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
            given = call("FORWARD", *self._passing(kernel, function.body, own))
            return [call("GIVE_NO_BYTES") if form == "bytes" else given]
        layout, in_arena, on_stack = part_names(self.library, kernel, self.target)
        measure = call("MEASURE", layout, len(borrowing.arrays), arguments(kernel, "bytes"))
        if form == "bytes":
            return [measure, call("GIVE_BYTES")]
        fallback = "", arguments(kernel)
        if borrowing.fallback is not None and borrowing.heap:
            fallback = on_stack, _arguments(kernel, borrowing.fallback)
        elif borrowing.fallback is not None:
            fallback = self._passing(kernel, borrowing.fallback, own)
        passed = _arguments(kernel, borrowing.body)
        return [measure, call("FIND_ARENA", in_arena, passed, borrowing.heap, *fallback)]

    def _passing(self, kernel: Kernel, block: Block, own: str) -> tuple[str, list[str]]:
        """The function and arguments by which the form with a context reaches `_plain`'s code."""
        threaded = threaded_name(self.library, kernel, self.target)
        return threaded if _takes_context(kernel, block) else own, _arguments(kernel, block)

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


def _takes_context(kernel: Kernel, block: Block) -> bool:
    return kernel.takes_context and uses_threads(block)


def _arguments(kernel: Kernel, block: Block) -> list[str]:
    return arguments(kernel) + ["context"] * _takes_context(kernel, block)


def _linkage(options: Options) -> str:
    return "small" if options.small else "extern"


def _opening(linkage: str, name: str, body: Sequence[Call]) -> list[Call]:
    doubles = linkage == "extern" and any(map(_DOUBLES.fullmatch, steps.words(body)))
    return [*[call("ON_DOUBLES")] * doubles, call("FUNCTION", linkage, name)]
