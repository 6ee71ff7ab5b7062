"""The shapes that matrix functions imply for their arguments, and demand of them."""

from collections.abc import Iterable, Iterator

from einsmith.model.formula import Element, Formula, Lookup, MatrixStatement, Subscript
from einsmith.model.kernel import Kernel
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.sizes import Size

OPEN = Subscript(())  # for an axis of which a use says nothing; it is told by its identity


def as_written(read: Element, made: MatrixStatement) -> Lookup:
    """The use of a matrix that a read of its function amounts to, as far as shapes go."""
    function, count = MATRIX_FUNCTIONS[made.function], len(made.batch)
    names = dict(zip(made.batch, read.indices, strict=False))

    def renamed(leaf: str | Element) -> str | Element:
        return names.get(leaf, leaf) if isinstance(leaf, str) else leaf

    given = list(zip(function.result_axes, read.subscripts[count:], strict=True))
    sides = []
    for side in (0, 1):
        own = [x for axis, x in given if axis == side]
        alike = own + [x for _, x in given if function.is_square]
        sides.append(next((x for x in alike if x.plain), own[0] if own else OPEN))
    outer = (x.with_leaves(renamed) for x in made.matrix.subscripts[:-2])
    return Lookup(made.matrix.operand, (*outer, *sides), made.matrix.dtype)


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
        advice = "; for least squares, use pinv" * (
            function == "inv" and rows.offset > columns.offset
        )
        return f"{function} takes a square matrix, but {shape}{advice}"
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
