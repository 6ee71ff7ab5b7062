"""Check what a row's `symmetric` and `hermitian` say, against its operands and statements."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from einsmith.model.formula import Division, Formula, Lookup, Subscript
from einsmith.model.operand import Known, Operand
from einsmith.model.sizes import Size
from einsmith.read import keys, reach
from einsmith.read.entry import Entry
from einsmith.read.formulas.source import pointed
from einsmith.read.formulas.syntax import Assignment
from einsmith.read.shapes import Shaper


def listed_operands(
    entry: Entry | None, names: Mapping[str, object], example: str = "P"
) -> dict[str, Entry]:
    """The operands that a key such as `symmetric` lists."""
    items = ((item.text(example), item) for item in (entry.items() if entry else ()))
    return {name: item for name, item in items if name is not None and item.names(name, names)}


def mirrored_operands(fields: Mapping[str, Entry], names: Mapping[str, object]) -> dict[str, Entry]:
    """The operands under either key. Each entry's `key` says which."""
    symmetric, hermitian = (listed_operands(fields.get(key), names) for key in keys.SYMMETRIES)
    for name in (x for x in hermitian if x in symmetric):
        hermitian[name].error(f"{name} is under both symmetric and hermitian; keep one")
    return hermitian | symmetric


def with_symmetry(entry: Entry, operand: Operand, shaper: Shaper) -> Operand:
    """Of real numbers, a Hermitian matrix is just symmetric."""
    name, known, key = operand.name, operand.known, entry.key
    conjugates = key == "hermitian" and operand.dtype.kind == "complex"
    if len(operand.axes) < 2:
        entry.error(f"{name} has rank {len(operand.axes)}, so it cannot be {key}; remove it")
    elif known and known.shape[-1] == known.shape[-2]:
        if place := _first_mismatch(known, conjugates):
            i, j = place
            why = ", which is on the diagonal and not real" * (i == j)
            entry.error(
                f"{name} is not {key} in {known.origin}: see row {i + 1}, column {j + 1}{why}"
            )
    else:
        reason = f"{name} is {key}, so its last two axes are equal"
        shaper.require_equal(operand.axes[-2], operand.axes[-1], reason)
    return replace(operand, symmetry="hermitian" if conjugates else "symmetric")


def _first_mismatch(known: Known, conjugates: bool) -> tuple[int, int] | None:
    """The row and column of an entry that its mirror image does not match. NaN matches NaN."""
    n = known.shape[-1]
    for position, value in zip(known.positions, known.values, strict=True):
        i, j = divmod(position % (n * n), n)
        other = known.at(position + (j - i) * (n - 1))
        if value is None or other is None:
            parts = [(value, other)]
        else:
            parts = [
                (value.real, other.real),
                (value.imag, -other.imag if conjugates else other.imag),
            ]
        if any(x != y and (x == x or y == y) for x, y in parts):
            return i, j
    return None


def check_writes(
    fields: Mapping[str, Entry],
    formula: Formula,
    written: Sequence[Assignment],
    operands: Sequence[Operand],
    shaper: Shaper,
) -> None:
    """Refuse a statement that writes something above a diagonal which the mirror would undo."""
    ranks = {x.name: len(x.axes) for x in operands}
    mirrored = {x: entry for x, entry in mirrored_operands(fields, ranks).items() if ranks[x] >= 2}
    for place, statement in enumerate(formula.statements):
        target = statement.target
        if not (isinstance(target, Lookup) and target.operand in mirrored):
            continue
        name, (row, column) = target.operand, target.subscripts[-2:]
        if _is_square(target, shaper.sizes) or _is_below(row, column, shaper.sizes):
            continue
        key = mirrored[name].key
        remedy = f"take {name} out of {key}"
        if _is_below(column, row, shaper.sizes):
            remedy = f"swap its last two subscripts, or {remedy}"
        cause = (
            f"{name} is {key}, so its lower triangle is mirrored, but this can write an "
            f"element above the diagonal and not its image below; {remedy}"
        )
        if written:
            line, cause = pointed(fields["formula"], written[place].target.at, cause)
            shaper.entry.problems.add(fields["formula"].path, cause, line)
        else:
            fields[key].error(cause)


def _is_square(target: Lookup, sizes: Mapping[str, Size]) -> bool:
    """Whether swapping two indices of one size swaps its row and column, as in `P[i+3, j+3]`."""
    *batch, row, column = (Lookup("", (x,), target.dtype) for x in target.subscripts)
    down = [x for x in row.indices if x not in column.indices]
    across = [x for x in column.indices if x not in row.indices]
    if len(down) != len(across) or {*down, *across} & {x for axis in batch for x in axis.indices}:
        return False
    pairs = dict(zip(down, across, strict=True))
    same_sizes = all(sizes[a] == sizes[b] for a, b in pairs.items())
    return same_sizes and _terms(row.subscripts[0], pairs) == _terms(column.subscripts[0], {})


def _terms(subscript: Subscript, renamed: Mapping[str, str]) -> set[tuple[object, int]]:
    """In a form that is equal for equal subscripts."""
    found: set[tuple[object, int]] = {("", subscript.offset)}
    for x, times in subscript.terms:
        if isinstance(x, Division):
            found.add(((frozenset(_terms(x.dividend, renamed)), x.divisor, x.remainder), times))
            continue
        name, indices = ("", (x,)) if isinstance(x, str) else (x.operand, x.indices)
        found.add(((name, *(renamed.get(y, y) for y in indices)), times))
    return found


def _is_below(row: Subscript, column: Subscript, sizes: Mapping[str, Size]) -> bool:
    """Whether the row is never less than the column."""
    gap = Counter(dict(row.terms))
    gap.subtract(dict(column.terms))
    difference = Subscript(tuple(x for x in gap.items() if x[1]), row.offset - column.offset)
    return reach.is_static(difference) and reach.is_never_negative(difference, sizes)
