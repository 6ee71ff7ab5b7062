"""The shapes that matrix functions imply for their arguments, and demand of them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress, product

from einsmith.model.formula import Element, Formula, Lookup, MatrixStatement, Subscript
from einsmith.model.kernel import Kernel
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.sizes import Size

OPEN = Subscript(())  # for an axis of which a use says nothing; it is told by its identity


def as_written(read: Element, made: MatrixStatement) -> list[Lookup]:
    """The uses of a matrix that a read of its function amounts to, as far as shapes go. Only a
    plain index says how long an axis is, and both of qr_r's stand for the columns."""
    function, count = MATRIX_FUNCTIONS[made.function], len(made.batch)
    names = dict(zip(made.batch, read.indices, strict=False))

    def renamed(leaf: str | Element) -> str | Element:
        return names.get(leaf, leaf) if isinstance(leaf, str) else leaf

    given = list(zip(function.result_axes, read.subscripts[count:], strict=True))
    rows, columns = ([x for axis, x in given if axis == side and x.plain] for side in (0, 1))
    if function.is_square:
        rows, columns = rows or columns, columns or rows
    outer = tuple(x.with_leaves(renamed) for x in made.matrix.subscripts[:-2])
    sides = product(rows or [OPEN], columns or [OPEN])
    return [Lookup(made.matrix.operand, (*outer, *pair), made.matrix.dtype) for pair in sides]


def open_extents(
    formula: Formula, uses: Mapping[str, Sequence[Element]], shaped: Collection[str]
) -> Iterator[tuple[MatrixStatement, str]]:
    """For each matrix of which nothing gives an extent, its first function and the error."""
    first = {s.matrix.operand: s for s in reversed(formula.matrix_statements)}
    for name, made in first.items():
        is_open = (all(x.subscripts[axis] is OPEN for x in uses[name]) for axis in (-2, -1))
        unknown = list(compress(("rows", "columns"), is_open))
        if unknown and name not in shaped:
            example = ", ".join(["..."] * (len(made.matrix.subscripts) > 2) + ["4", "4"])
            cause = f"nothing says how many {' and '.join(unknown)} {name} has"
            yield made, f"{cause}; give its axes, as in shapes = {{ {name} = [{example}] }}"


def equal_sizes(
    formula: Formula,
    uses: Mapping[str, Sequence[Element]],
    shapes: Mapping[str, Sequence[str | int]],
) -> Iterator[list[str]]:
    """The groups of names whose sizes the functions need to be equal."""
    for made in formula.matrix_statements:
        name = made.matrix.operand
        reads = (x for x in formula.reads if x.operand == made.target.operand)
        own = [y for x in reads for y in as_written(x, made)] if name in shapes else uses[name]
        sides = [[x for use in own if (x := use.subscripts[axis].plain)] for axis in (-2, -1)]
        for side, axis in zip(sides, shapes.get(name, ())[-2:], strict=False):
            side += [axis] if isinstance(axis, str) else []
        yield from [[*sides[0], *sides[1]]] if MATRIX_FUNCTIONS[made.function].is_square else sides


def hidden_letters(formula: Formula) -> set[str]:
    """Those that span matrices and results. The table cannot name them."""
    found = (x for s in formula.matrix_statements for x in (*s.axes, *result_letters(s)))
    return set(found)


def result_letters(made: MatrixStatement) -> tuple[str, ...]:
    return made.target.indices[len(made.batch) :]


def letter_axes(made: MatrixStatement) -> Iterator[tuple[str, int]]:
    """Each of its hidden letters, and the axis of the argument that it is as long as."""
    yield from zip(made.axes, (-2, -1), strict=True)
    sides = MATRIX_FUNCTIONS[made.function].result_axes
    yield from zip(result_letters(made), (side - 2 for side in sides), strict=True)


def misfit(made: MatrixStatement, rows: Size, columns: Size) -> str | None:
    """Why its function cannot take a matrix of this shape. Whether one of two unrelated run-time
    sizes is the larger is left to the run, which takes a wide matrix for singular."""
    name, function = made.matrix.operand, made.function
    shape = f"{name} is {rows} x {columns}"
    if MATRIX_FUNCTIONS[function].is_square and rows != columns:
        if rows.follows or columns.follows:
            return f"{function} takes a square matrix, but {shape}; link its two sizes"
        is_tall = function == "inv" and rows.offset > columns.offset
        advice = "for least squares, use pinv" if is_tall else "make its two sizes equal"
        return f"{function} takes a square matrix, but {shape}; {advice}"
    if rows.follows == columns.follows and rows.offset < columns.offset:
        return f"{function} takes a matrix with no more columns than rows, but {shape}"
    return None


def misfit_member(members: Iterable[Kernel]) -> str | None:
    """Describe the first of a family's members whose sizes a function cannot take."""
    for kernel in members:
        for made in kernel.formula.matrix_statements:
            if cause := misfit(made, *(kernel.sizes[x] for x in made.axes)):
                return f"{cause} in {kernel.name}"
    return None
