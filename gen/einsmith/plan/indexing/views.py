"""Turn an operand with subscripts such as `x[2*i + k - 1]` or `x[col[k]]` into a view."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from einsmith.model.dtypes import Scalar
from einsmith.model.formula import Division, Element, Lookup, Subscript
from einsmith.model.operand import Known
from einsmith.plan.indexing.boundaries import is_inside, is_never_negative, span
from einsmith.plan.ir.indexing import Axis, Boundary, GatherIndex, Indexing
from einsmith.plan.ir.numbers import Number, product, variable
from einsmith.plan.ir.problem import Entries, View

Terms = tuple[tuple[View, int], ...]  # index operands, each with its factor
UNKNOWN = variable("unknown_quotient")  # which nothing declares, so no code can be made with it


def lookup_view(
    lookup: Lookup,
    base: View,
    shape: Sequence[Number],
    strides: Sequence[Number],
    extents: Mapping[str, Number],
    view_of: Callable[[Element], View],
    fill: Scalar | None = None,
    known: Known | None = None,
    written: bool = False,
    quotients: Mapping[Division, Number] | None = None,
    is_known_inside: bool = False,
) -> View:
    """The view of `lookup`, with the pointer, dtype and flags of `base`.

    `shape` and `strides` go by the operand's axes, and `extents` by the lookup's letters.
    `quotients` has the values of its divisions.
    """
    moves: dict[str, Number] = dict.fromkeys(lookup.indices, 0)
    entry_moves = dict(moves)
    offset, entry_offset = base.offset, 0 * base.offset
    boundaries, gathers = [], []
    for number, subscript in enumerate(lookup.subscripts):
        axis = Axis(strides[number], product(known.shape[number + 1 :]) if known else 0)
        divided = [(x, n) for x, n in subscript.terms if isinstance(x, Division)]
        start = subscript.offset + sum((quotients or {}).get(x, UNKNOWN) * n for x, n in divided)
        offset += start * axis.stride
        entry_offset += start * axis.entry_stride
        steps = steps_of(subscript)
        for letter, step in steps.items():
            moves[letter] += step * axis.stride
            entry_moves[letter] += step * axis.entry_stride
        boundary = Boundary(steps, start, shape[number], axis)
        if terms := index_terms(subscript, view_of):
            gathers.append(GatherIndex(terms, axis, bias := _bias(subscript, extents)))
            offset -= bias * axis.stride
            entry_offset -= bias * axis.entry_stride
        elif is_known_inside or subscript.index_operands or (divided and fill is None):
            continue
        elif not is_inside(boundary, extents):
            boundaries.append(boundary)
    serial = _serial(lookup, extents) if written else ()
    return replace(
        base,
        strides=moves,
        offset=offset,
        dense=base.dense and all(map(is_never_negative, moves.values())),
        entries=Entries(known, entry_moves, entry_offset) if known else None,
        indexing=Indexing(tuple(boundaries), 0 if fill is None else fill, tuple(gathers), serial),
    )


def steps_of(subscript: Subscript) -> dict[str, int]:
    """Each letter's coefficient in a subscript, not counting those within index operands."""
    steps: dict[str, int] = {}
    for term, factor in subscript.terms:
        if isinstance(term, str):
            steps[term] = steps.get(term, 0) + factor
    return {letter: step for letter, step in steps.items() if step}


def index_terms(subscript: Subscript, view_of: Callable[[Element], View]) -> Terms:
    return tuple((view_of(term), n) for term, n in subscript.terms if isinstance(term, Element))


def _bias(subscript: Subscript, extents: Mapping[str, Number]) -> Number:
    """How far below 0 the gather index can be, while the whole subscript stays in bounds."""
    letters = {x for term, _ in subscript.terms if isinstance(term, Element) for x in term.indices}
    own = {x: step for x, step in steps_of(subscript).items() if x in letters}
    return max(subscript.offset, 0) + span(own, extents)[1]


def _serial(lookup: Lookup, extents: Mapping[str, Number]) -> tuple[str, ...]:
    """For a scatter: the fewest leading letters to loop over, so that the rest never collide."""
    plain = _determined(lookup, extents, set())
    colliding = [x for x in dict.fromkeys(lookup.indices) if x not in plain]
    prefixes = (tuple(colliding[:count]) for count in range(len(colliding) + 1))
    return next(p for p in prefixes if _determined(lookup, extents, set(p)) >= set(colliding))


def _determined(lookup: Lookup, extents: Mapping[str, Number], given: set[str]) -> set[str]:
    """The letters whose indices can be deduced from the element written, and from `given`."""
    found = given | {x for x in lookup.indices if extents[x] == 1}
    for subscript in lookup.subscripts:
        computed = Subscript(tuple((x, n) for x, n in subscript.terms if not isinstance(x, str)))
        if found.issuperset(computed.indices):
            steps = {x: abs(n) for x, n in steps_of(subscript).items() if x not in found}
            if steps and _are_digits(steps, extents):
                return _determined(lookup, extents, found | set(steps))
    return found


def _are_digits(steps: Mapping[str, int], extents: Mapping[str, Number]) -> bool:
    """True if, as with the digits of a number, each step exceeds all that shorter ones add."""
    covered: Number = 0
    for letter in sorted(steps, key=steps.__getitem__):
        if not is_never_negative(steps[letter] - 1 - covered):
            return False
        covered += steps[letter] * (extents[letter] - 1)
    return True
