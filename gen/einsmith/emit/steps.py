"""A schedule's steps as calls of the macros in templates/kernel."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import count

from einsmith.emit import data
from einsmith.emit.calls import Call, call
from einsmith.emit.instructions import any_nonzero, instructions
from einsmith.emit.numbers import bare, condition, factor, literal, number, pointer, total
from einsmith.emit.signature import routine_signature
from einsmith.m4 import shield
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.driver import BlockStep
from einsmith.plan.ir.names import stem_of
from einsmith.plan.ir.problem import View

SCOPE, CLOSE = call("SCOPE"), call("CLOSE")
INDEX_MAGNITUDE = 1 << 62  # shared among the terms of a subscript, so that their sum fits 64 bits
_SMALL_TERM = INDEX_MAGNITUDE >> 16  # of a subscript: no sum of such terms overflows

Name = Callable[[ir.Routine], str]


@dataclass(frozen=True)
class Context:
    """What the steps of one block are printed with."""

    routine_name: Name
    pointers: dict[str, str] = field(default_factory=dict)  # the C name of each Bind in scope
    cursors: dict[str, ir.Cursor] = field(default_factory=dict)  # those in scope that may advance
    crowded: bool = False  # whether they are in a tile that has few registers to spare
    borrowed: Sequence[str] = ()  # the arrays in the arena, in order
    lender: str = "context"  # the es_context that parallel loops are given

    def bind(self, step: ir.Bind) -> str:
        """Name a pointer after its operand, and apart from any other that is in use."""
        taken = {name for role, name in self.pointers.items() if role != step.name}
        names = (f"at{n if n > 1 else ''}_{stem_of(step.view.pointer)}" for n in count(1))
        self.pointers[step.name] = next(name for name in names if name not in taken)
        return self.pointers[step.name]

    def pointer(self, view: View) -> Call | str:
        """To the start of a view, which may lie at a Cursor."""
        if not (cursor := self.cursors.get(view.pointer)):
            return pointer(view)
        start = bare("AT_CURSOR", cursor.name, not cursor.writable, str(view.dtype))
        return start if view.offset == 0 else bare("PLUS", start, factor(view.offset))


class _Section(Call):
    """The calls for a whole block."""

    mentions: set[str]  # the names in it, but for those that it declares itself


def body(block: ir.Block, context: Context, ending: Sequence[Call] = ()) -> list[Call]:
    """The calls for a block within braces, and then `ending`. A declaration that nothing uses is
    left out."""
    context = replace(context, pointers=dict(context.pointers), cursors=dict(context.cursors))
    parts = [list(_step(step, context)) for step in block]
    used = words(ending)
    for step, part in zip(block[::-1], parts[::-1], strict=True):
        declared = set()
        if isinstance(step, ir.Declaration):
            name = step.value.name if isinstance(step, ir.Define) else step.name
            declared = {shield(context.pointers[name] if isinstance(step, ir.Bind) else name)}
            if not declared <= used:
                part.clear()
        used |= words(part)
        used -= declared
    parts = [part for part in (*parts, list(ending)) if part]
    if len(parts) == 1 and parts[0][0] == SCOPE:  # a lone step needs no braces of its own
        parts = [parts[0][1:-1]]
    section = _Section("\n".join(line for part in parts for line in part))
    section.mentions = used
    return [section]


def words(source: Sequence[Call]) -> set[str]:
    """The names that these calls mention, as shielded."""
    own = re.findall(r"[@\w]+", "\n".join({x for x in source if not isinstance(x, _Section)}))
    return set(own).union(*(x.mentions for x in source if isinstance(x, _Section)))


def signed(parameters: Mapping[str, str], body: Sequence[Call]) -> list[Call]:
    """Declare the variable of each unsigned parameter that the body uses."""
    used = words(body)
    return [
        call("LET", own, call("SIGNED", name))
        for name, own in parameters.items()
        if own != name and shield(own) in used
    ]


def unused(parameters: Sequence[str], body: Sequence[Call]) -> list[Call]:
    used = words(body)
    return [call("UNUSED", name) for name in parameters if shield(name) not in used]


def _step(step: ir.Step, context: Context) -> Iterator[Call]:
    match step:
        case ir.Scope():
            yield from (SCOPE, *body(step.body, context), CLOSE)
        case ir.Loop():
            if step.unroll:
                yield call("UNROLL_NEXT", step.unroll, context.crowded)
            yield call("LOOP", step.counter, *map(number, (step.start, step.stop, step.step)))
            yield from (*body(step.body, context), CLOSE)
        case ir.Cursor(name, view, writable, fixed=True):
            start = context.pointer(view)
            yield call("VIEW", name, not writable, start, view.dtype, view.dtype, "", True)
        case ir.Cursor():
            yield call("CURSOR", step.name, context.pointer(step.view))
            context.cursors[step.name] = step
        case ir.Advance(name) if name in context.cursors:
            yield call("ADVANCE_CURSOR", name, number(step.step), context.cursors[name].view.dtype)
        case ir.Advance():
            yield call("ADVANCE", step.name, number(step.step))
        case ir.SplitLoop():
            yield from _split_loop(step.needed(), context)
        case ir.Branch():
            yield from _branch(step, context, "ONLY_IF")
        case ir.WhenZero():
            tests = (bare("IS_ZERO", x.pointer, x.dtype.name, number(x.offset)) for x in step.views)
            test = reduce(partial(bare, "EITHER"), tests)
            yield call("ONLY_IF", test if step.body else bare("UNLESS", test))
            yield from body(step.body or step.otherwise, context)
            if step.body and step.otherwise:
                yield from (call("OTHERWISE"), *body(step.otherwise, context))
            yield CLOSE
        case ir.Rarely():
            test = any_nonzero(step.conditions, context.pointers)
            yield call("ONLY_IF_RARE" if step.body else "UNLESS_RARE", test)
            yield from body(step.body or step.otherwise, context)
            if step.body and step.otherwise:
                yield from (call("OTHERWISE"), *body(step.otherwise, context))
            yield CLOSE
        case ir.Mark():
            yield call("MARK", step.view.pointer, number(step.view.offset), step.value)
        case ir.Return(error) if error:
            yield call("RETURN_ERROR", bare(f"STATUS_{error.upper()}"))
        case ir.Hold(value=value):
            held = value if isinstance(value, str) else literal(value, step.dtype)
            yield call("HOLD_ONE", step.name, step.dtype, held)
        case ir.Alias():
            yield call("ALIAS", step.name, step.scratch.dtype, step.scratch.name)
        case ir.Fence():
            yield call("FENCE", str(step.vector))
        case ir.Let(function="smaller" | "larger") if step.left == step.right:
            yield call("LET", step.name, number(step.left))
        case ir.Let():
            right = factor(step.right)
            if step.function == "quotient" and not isinstance(step.right, int):
                right = bare("GROUP", number(step.right))
            sides = (factor(step.left), right)
            yield call("LET", step.name, bare(step.function.upper(), *sides))
        case ir.Index():
            gathered = _index_sum(step.terms)
            gathered = total([gathered, number(step.bias)]) if step.bias != 0 else gathered
            yield call("LET", step.name, bare("NARROWED_INDEX", gathered))
        case ir.CheckIndex():
            yield from (SCOPE, *_check_index(step), CLOSE)
        case ir.Constant():
            yield data.pointer(step)
        case ir.Fetch():
            yield call("FETCH", step.name, step.table, number(step.index))
        case ir.Bind(view=view):
            elements = (view.dtype, view.cast or view.dtype, factor(view.partner))
            constant = not step.writable
            start = context.pointer(view)
            start = bare("AS_PARTS", start, constant, str(view.dtype)) if step.parts else start
            yield call("VIEW", context.bind(step), constant, start, *elements, step.concealed)
        case ir.Scratch():
            yield call("SCRATCH", step.name, step.dtype, step.count)
        case ir.Borrow():
            yield call("BORROW", step.name, step.dtype, context.borrowed.index(step.name))
        case ir.Prefetch():
            start = pointer(step.view)
            moved = bare("BYTES_PAST", start, number(step.bytes))
            yield call(
                "V_PREFETCH_FAR" if step.far else "V_PREFETCH",
                "i64",
                start if step.bytes == 0 else moved,
            )
        case BlockStep():
            yield call(step.job.upper(), *map(number, step.spans))
        case ir.Comment():
            yield call("NOTE", step.text)
        case ir.Return():
            yield call("RETURN")
        case ir.Invoke():
            arguments = _arguments(step, step.routine, context)
            arguments += [context.lender] * step.routine.takes_context
            macro = "CALL_OR_FAIL" if step.routine.returns_status else "CALL"
            yield call(macro, context.routine_name(step.routine), arguments)
        case ir.InvokeFromTable(routines=(only,)):
            yield from _step(ir.Invoke(only, step.views, step.numbers), context)
        case ir.InvokeFromTable():
            names = list(map(context.routine_name, step.routines))
            arguments = _arguments(step, step.routines[0], context)
            yield from (SCOPE, *table(routine_signature(step.routines[0], False), names))
            yield from (call("CALL_FROM_TABLE", number(step.index), arguments), CLOSE)
        case ir.Tile():
            code = (*step.start, *step.body, *step.merge, *step.stores)
            yield from (SCOPE, *body(code, replace(context, crowded=step.crowded)), CLOSE)
        case _:
            yield from instructions(step, context.pointers)


def _arguments(
    step: ir.Invoke | ir.InvokeFromTable, routine: ir.Routine, context: Context
) -> list[str]:
    numbers = (
        bare("AS_SIZE", number(x)) if routine.takes_sizes else number(x) for x in step.numbers
    )
    return [*map(context.pointer, step.views), *numbers]


def table(signature: Sequence[Call], functions: Sequence[str]) -> list[Call]:
    """Declare a table of functions that have this signature."""
    return [
        call("BEGIN_FUNCTIONS", Call(" ".join(signature))),
        *(call("LIST_FUNCTION", x) for x in functions),
        call("END_FUNCTIONS"),
    ]


def conjunction(tests: Sequence[ir.Test], likely: bool = False) -> Call:
    conditions = (bare("LIKELY", condition(x)) if likely else condition(x) for x in tests)
    return reduce(partial(bare, "BOTH"), conditions)


def _branch(step: ir.Branch, context: Context, opening: str) -> Iterator[Call]:
    yield from (call(opening, conjunction(step.tests)), *body(step.body, context))
    match step.otherwise:
        case (ir.Branch() as chained,):
            yield from _branch(chained, context, "OTHERWISE_IF")
        case ():
            yield CLOSE
        case otherwise:
            yield from (call("OTHERWISE"), *body(otherwise, context), CLOSE)


def _split_loop(loop: ir.SplitLoop, context: Context) -> Iterator[Call]:
    if [size for size, _ in loop.bodies] == [1] and not loop.rest:
        plain = ir.Loop(loop.counter, 0, loop.stop, 1, loop.bodies[0][1], unroll=loop.unroll)
        yield from _step(plain, context)
        return
    yield from (SCOPE, call("COUNTER", loop.counter, 0))
    if loop.unroll:
        yield call("UNROLL_NEXT", loop.unroll, context.crowded)
    for n, (size, block) in enumerate(loop.bodies):
        span = (loop.counter, number(loop.stop), size)
        least = loop.reserves[n] if loop.reserves else size
        yield (
            call("BALANCED_LOOP", *span, least) if least > size else call("WHILE_STEP_FITS", *span)
        )
        yield from (*body(block, context), CLOSE)
    if loop.rest:
        yield call("ONLY_IF", bare("BELOW", loop.counter, number(loop.stop)))
        yield from (*body(loop.rest, context), CLOSE)
    yield CLOSE


def _check_index(step: ir.CheckIndex) -> Iterator[Call]:
    elements = list(_index_elements(step.terms))
    for view, multiple in elements:
        signed = view.dtype.kind == "int"
        most = INDEX_MAGNITUDE // len(elements) // max(1, abs(multiple))
        exact = signed and step.terms == ((view, 1),)
        if most < (1 << 8 * view.dtype.size - signed) - 1 and not exact:
            yield call("CHECK_MAGNITUDE", _index_element(view), most, signed)
    yield call("CHECK_INDEX", _index_sum(step.terms), number(step.least), number(step.most))


def _index_elements(terms: ir.IndexTerms, modulus: int = 0) -> Iterator[tuple[View, int]]:
    """Those whose whole value counts, each with the product of the factors around it."""
    for term, multiple in terms:
        if isinstance(term, ir.Quotient):
            inner = _index_elements(term.terms, _modulus(term, modulus))
            yield from ((view, own * multiple) for view, own in inner)
        elif isinstance(term, View) and not modulus:
            yield term, multiple


def _modulus(division: ir.Quotient, outer: int) -> int:
    """A number whose multiples make no difference in its dividend, or else 0. That lets a hash of
    64 bits be reduced before it is added to anything."""
    found = division.divisor * (1 if division.remainder else outer)
    largest = max(abs(multiple) for _, multiple in division.terms)
    return found if found * largest * len(division.terms) < _SMALL_TERM else 0


def _index_element(view: View) -> Call:
    return bare("INDEX_ELEMENT", view.pointer, number(view.offset))


def _index_sum(terms: ir.IndexTerms, modulus: int = 0) -> Call:
    wide = ((_index_term(term, multiple, modulus), multiple) for term, multiple in terms)
    return total(x if multiple == 1 else bare("TIMES", multiple, x) for x, multiple in wide)


def _index_term(term: View | ir.Quotient | ir.Paired, multiple: int, modulus: int) -> Call:
    """Reduced by the modulus, if there is one and a sum of such multiples could overflow."""
    if isinstance(term, ir.Paired):
        first = _index_element(term.first)
        return bare("WIDE_INDEX", bare("V_ONE_OF_TWO", str(term.first.dtype), first, term.place))
    if isinstance(term, View):
        element, is_large = _index_element(term), abs(multiple) << 8 * term.dtype.size > _SMALL_TERM
        reduced = bare("REDUCED_INDEX", element, modulus) if modulus and is_large else element
        return bare("WIDE_INDEX", reduced)
    dividend = _index_sum(term.terms, _modulus(term, modulus))
    dividend = total([dividend, number(term.bias)]) if term.bias != 0 else dividend
    periods = (2 * INDEX_MAGNITUDE - 1) // term.divisor
    word = "INDEX_REMAINDER" if term.remainder else "INDEX_QUOTIENT"
    result = bare(word, dividend, term.divisor, periods * term.divisor, periods)
    return bare("REDUCED_INDEX", result, modulus) if modulus and abs(multiple) > 1 else result
