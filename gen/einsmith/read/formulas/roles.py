"""What each name of a formula is: an input, a scalar, an output or a temporary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from einsmith.model.operand import Role
from einsmith.read.formulas import syntax
from einsmith.read.formulas.cursor import over_limit
from einsmith.read.formulas.syntax import Assignment, FormulaError, Use
from einsmith.read.limits import MAX_INDICES, MAX_NAMES


@dataclass(frozen=True)
class Names:
    roles: dict[str, Role]  # in the signature's order, and then the temporaries
    first: dict[str, Use]
    indexing: frozenset[str]  # the index operands
    values: frozenset[str]  # those that stand outside subscripts
    implied: dict[str, str]  # the temporaries of `require` and matrix functions, and which of those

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
            first[use.name] = min(first[use.name], use, key=lambda x: x.at)
            if len(first) > MAX_NAMES:
                raise over_limit(use.at, MAX_NAMES, "operands")
        indices.update(loop.letter for loop in statement.loops)
        for node in syntax.walk(statement.target, *statement.terms):
            indices.update(syntax.own_indices(node))
            if len(indices) > MAX_INDICES:
                raise over_limit(node.at, MAX_INDICES, "indices")
    if written == temporaries:
        last = statements[-1]
        remedy = "add a statement that writes" if last.implied_by else "remove let from its result"
        raise FormulaError(last.target.at, f"the formula writes only temporaries; {remedy}")
    _check_scopes(statements)
    nodes = [node for s in statements for node in syntax.walk(s.target, *s.terms)]
    outer = [node for node in nodes if isinstance(node, Use)]
    indexing = [x for node in nodes for x in syntax.index_operands(node)]
    for node in nodes:
        for use in syntax.index_operands(node):
            _check_index_operand(use, use.name in written, isinstance(node, syntax.Reduce))
    first = dict(sorted(first.items(), key=lambda item: item[1].at))
    roles: dict[str, Role] = {
        name: "scalar" if use.bare else "input"
        for name, use in first.items()
        if name not in written
    }
    roles |= {name: "output" for name in first if name in written - temporaries}
    roles |= {name: "temporary" for name in first if name in temporaries}
    values = frozenset(x.name for x in outer)
    implied = {s.target.name: s.implied_by for s in statements if s.implied_by}
    return Names(roles, first, frozenset(x.name for x in indexing), values, implied)


def _with_index_operands(statement: Assignment) -> Iterator[Use]:
    for node in syntax.walk(statement.target, *statement.terms):
        yield from [node] if isinstance(node, Use) else ()
        yield from syntax.index_operands(node)


def _check_index_operand(use: Use, is_written: bool, is_bound: bool) -> None:
    if is_written:
        cause = f"the index operand {use.name} is written; use two rows"
    elif is_bound and not all(isinstance(x, str) for s in use.subscripts for x, _ in s.terms):
        cause = f"in a bound, {use.name} takes only multiples of indices, as in [r+1]"
    elif not is_bound and not all(subscript.plain for subscript in use.subscripts):
        cause = f"the index operand {use.name} takes only plain indices"
    else:
        return
    raise FormulaError(use.at, cause)


def _check_scopes(statements: Sequence[Assignment]) -> None:
    """A let within a loop lasts for one turn. If it has the loop's index, each turn instead makes
    one slice of it, and after the loop it is whole."""
    lets = {s.target.name: s for s in statements if s.declares}
    for statement in statements:
        for use in syntax.uses(statement.target, *statement.terms):
            if let := lets.get(use.name):
                _check_scope(use, statement, let)


def _check_scope(use: Use, statement: Assignment, let: Assignment) -> None:
    axes = [x.plain for x in let.target.subscripts]
    reductions = (x for x in syntax.walk(*statement.terms) if isinstance(x, syntax.Reduce))
    hidden = {y for x in reductions if use in syntax.uses(x) for y in x.indices}
    for loop in let.loops:
        index, remedy = loop.letter, "or put its let before the loop"
        if loop not in statement.loops and index not in axes:
            cause = f"{use.name} lasts for one turn of the loop over {index}"
            raise FormulaError(use.at, f"{cause}; give it that index, {remedy}")
        is_filling = loop in statement.loops and index in axes
        if is_filling and (use.subscripts[axes.index(index)].plain != index or index in hidden):
            cause = f"{use.name} is not whole until the loop over {index} ends"
            raise FormulaError(use.at, f"{cause}; use only this turn's slice, {remedy}")


def _check_target(statement: Assignment, is_temporary: bool, earlier: dict[str, Use]) -> None:
    target = statement.target
    plain = [subscript.plain for subscript in target.subscripts if subscript.plain]
    # A loop's index has one value at a time, so `L[j,j]` is one element there.
    fixed = () if statement.declares else [loop.letter for loop in statement.loops]
    varying = [x for x in plain if x not in fixed]
    if statement.declares and target.name in earlier:
        cause = f"{target.name} already has a let; remove this one, or choose another name"
    elif is_temporary and not statement.declares and target.name not in earlier:
        cause = f"the temporary {target.name} is written before its let"
    elif statement.declares and len(plain) < len(target.subscripts):
        cause = "a let gives the whole temporary its value, so it takes only plain indices"
    elif len(set(varying)) < len(varying) and not statement.accumulate:
        cause = f"{target.name} has an index twice; only += and -= update a diagonal"
    else:
        return
    raise FormulaError(target.at, cause)


def _check_use(use: Use, first: Use, is_written: bool) -> None:
    first, use = sorted((first, use), key=lambda x: x.at)  # a matrix function was moved ahead
    if len(use.subscripts) != len(first.subscripts):
        ranks = f"rank {len(use.subscripts)} here, but rank {len(first.subscripts)} before"
        raise FormulaError(use.at, f"{use.name} has {ranks}; give it an index for each axis")
    if use.bare != first.bare and not is_written:
        cause = f"{use.name} is passed by value, and {use.name}[] by address; choose one"
        raise FormulaError(use.at, cause)
