"""The multiply-adds of matrix functions, by the leading terms of the usual counts."""

from typing import NamedTuple

from einsmith.model.formula import MatrixStatement, Statement
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.solves import Solve


class _Sixths(NamedTuple):
    """A count for m rows and n columns, in sixths of m n^2 and of n^3."""

    tall: int = 0
    cubic: int = 0


_TRIANGLES = ("inv_lower", "inv_upper")
_FACTORISING = {
    **dict.fromkeys(("inv", "det"), _Sixths(cubic=2)),
    **dict.fromkeys(("inv_spd", "chol"), _Sixths(cubic=1)),
    **dict.fromkeys(("pinv", "qr_r"), _Sixths(tall=6, cubic=-2)),
}
_INVERTING = {  # from the factors
    "inv": _Sixths(cubic=4),
    "inv_spd": _Sixths(cubic=2),
    **dict.fromkeys(_TRIANGLES, _Sixths(cubic=1)),
    "pinv": _Sixths(tall=12, cubic=-5),
}


def multiply_adds(statement: Statement, facts: Facts) -> int | None:
    """None unless it factorises, forms a function's value, or solves with a triangle. Any other
    solve counts as the product that it stands for."""
    if isinstance(statement, MatrixStatement):
        made, table = statement, _FACTORISING
    elif isinstance(statement, Solve) and not statement.sides:
        made, table = statement.made, _INVERTING
    elif isinstance(statement, Solve) and statement.made.function in _TRIANGLES:
        return facts.typical({*statement.result.indices, *statement.side_letters}) // 2
    else:
        return None
    tall, cubic = table.get(made.function, _Sixths())
    m, n = (facts.typical([x]) for x in made.axes)
    return facts.typical(made.batch) * (max(0, tall * m + cubic * n) * n * n // 6)
