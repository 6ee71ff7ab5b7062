"""What each name of a formula is: an input, a scalar, an output or a temporary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from einsmith.model.operand import Role
from einsmith.read.formulas import syntax
from einsmith.read.formulas.syntax import Assignment, FormulaError, Use
from einsmith.read.limits import MAX_INDICES, MAX_NAMES


@dataclass(frozen=True)
class Names:
    roles: dict[str, Role]  # in the signature's order, and then the temporaries
    first: dict[str, Use]
    indexing: frozenset[str]  # the index operands
    values: frozenset[str]  # those that stand outside subscripts

    def having(self, *roles: Role) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]


def find_names(statements: Sequence[Assignment]) -> Names:
    written = {s.target.name for s in statements}
    temporaries = {s.target.name for s in statements if s.declares}
    first: dict[str, Use] = {}
    indices: set[str] = set()
    for statement in statements:
        _check_target(statement, statement.target.name in temporaries, first)
        for use in _with_index_operands(statement):
            is_new = statement.declares and use.name == statement.target.name
            is_read = use.name in temporaries and use is not statement.target
            if is_read and (is_new or use.name not in first):
                raise FormulaError(use.at, f"the temporary {use.name} is read before its let")
            _check_use(use, first.setdefault(use.name, use), use.name in written)
            indices.update(syntax.free(use))
            if len(first) > MAX_NAMES or len(indices) > MAX_INDICES:
                limits = f"{MAX_NAMES} operands or {MAX_INDICES} indices"
                raise FormulaError(use.at, f"the formula goes over the limit of {limits} here")
    if written == temporaries:
        at = statements[-1].target.at
        raise FormulaError(at, "the formula writes only temporaries; remove let from its result")
    outer = [use for s in statements for use in syntax.uses(s.target, *s.terms)]
    indexing = [x for use in outer for x in use.index_operands]
    for use in indexing:
        if use.name in written:
            raise FormulaError(use.at, f"the index operand {use.name} is written; use two rows")
        if not all(subscript.plain for subscript in use.subscripts):
            raise FormulaError(use.at, f"the index operand {use.name} takes only plain indices")
    roles: dict[str, Role] = {
        name: "scalar" if use.bare else "input"
        for name, use in first.items()
        if name not in written
    }
    roles |= {name: "output" for name in first if name in written - temporaries}
    roles |= {name: "temporary" for name in first if name in temporaries}
    values = frozenset(x.name for x in outer)
    return Names(roles, first, frozenset(x.name for x in indexing), values)


def _with_index_operands(statement: Assignment) -> Iterator[Use]:
    for use in syntax.uses(statement.target, *statement.terms):
        yield use
        yield from use.index_operands


def _check_target(statement: Assignment, is_temporary: bool, earlier: dict[str, Use]) -> None:
    target = statement.target
    plain = [subscript.plain for subscript in target.subscripts if subscript.plain]
    if statement.declares and target.name in earlier:
        cause = f"{target.name} already has a let; remove this one, or choose another name"
    elif is_temporary and not statement.declares and target.name not in earlier:
        cause = f"the temporary {target.name} is written before its let"
    elif statement.declares and len(plain) < len(target.subscripts):
        cause = "a let gives the whole temporary its value, so it takes only plain indices"
    elif len(set(plain)) < len(plain) and not statement.accumulate:
        cause = f"{target.name} has an index twice; only += and -= update a diagonal"
    else:
        return
    raise FormulaError(target.at, cause)


def _check_use(use: Use, first: Use, is_written: bool) -> None:
    if len(use.subscripts) != len(first.subscripts):
        ranks = f"rank {len(use.subscripts)} here, but rank {len(first.subscripts)} before"
        raise FormulaError(use.at, f"{use.name} has {ranks}; give it an index for each axis")
    if use.bare != first.bare and not is_written:
        cause = f"{use.name} is passed by value, and {use.name}[] by address; choose one"
        raise FormulaError(use.at, cause)
