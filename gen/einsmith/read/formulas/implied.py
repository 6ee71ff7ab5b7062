"""Name the temporaries that a formula implies: one for each `require`, and one for each matrix
function, which gets a statement of its own ahead of its first use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from einsmith.model.formula import ForLoop
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.read.formulas import syntax
from einsmith.read.formulas.syntax import Affine, Apply, Assignment, Divided, Node, Reduce, Use


@dataclass
class Letters:
    """The names of a row's indices and sizes, to which the reader adds."""

    taken: set[str]
    # An index gets a new name where it hides another. By that name, the written one.
    renamed: dict[str, str] = field(default_factory=dict)

    def rename(self, index: str) -> str:
        name = _claimed(index, self.taken)
        self.renamed[name] = index
        return name


def with_implied_statements(
    statements: Sequence[Assignment], letters: Letters
) -> tuple[Assignment, ...]:
    nodes = [x for s in statements for x in syntax.walk(s.target, *s.terms)]
    uses = [y for x in nodes for y in (x, *syntax.index_operands(x)) if isinstance(y, Use)]
    unnamed = {s.target for s in statements if s.implied_by}
    lifter = _Lifter(statements, {use.name for use in uses if use not in unnamed}, letters)
    for statement in statements:
        lifter.add(statement)
    return tuple(lifter.done)


def unused_name(stem: str, taken: set[str]) -> str:
    return next(x for n in range(2, len(taken) + 3) if (x := f"{stem}_{n}") not in taken)


def _claimed(stem: str, taken: set[str]) -> str:
    taken.add(name := unused_name(stem, taken) if stem in taken else stem)
    return name


class _Call(NamedTuple):
    """Equal for two uses of one function on the same matrices, whatever their lettering."""

    function: str
    operand: str
    outer: tuple[Affine, ...]  # the operand's subscripts but the last two
    # An index of the batch that has an axis to itself spans it. These others bring their own sizes.
    sized: tuple[str, ...]

    @classmethod
    def of(cls, use: Use, outer: Sequence[Affine], batch: Sequence[str]) -> "_Call":
        numbers = {x: str(place) for place, x in enumerate(batch)}
        sized = tuple(x for x in batch if syntax.plain(x) not in outer)
        return cls(use.function, use.name, tuple(_relettered(x, numbers, 0) for x in outer), sized)


@dataclass
class _Lifter:
    written: Sequence[Assignment]
    operands: set[str]
    letters: Letters
    done: list[Assignment] = field(default_factory=list)
    # The statements of the matrix functions whose arguments have not been written since.
    current: dict[_Call, Assignment] = field(default_factory=dict)
    _changed: dict[int, Node] = field(default_factory=dict)  # by the id of a node as written

    def add(self, statement: Assignment) -> None:
        target = statement.target
        terms = tuple(self._lifted(x, statement.loops, frozenset()) for x in statement.terms)
        if statement.implied_by:
            target = replace(target, name=_claimed(target.name, self.operands))
        self.done.append(replace(statement, target=target, terms=terms))
        self.current = {x: made for x, made in self.current.items() if x.operand != target.name}

    def _lifted(self, node: Node, loops: tuple[ForLoop, ...], summed: frozenset[str]) -> Node:
        """`summed` has the indices of the reductions around it, which hide those of loops."""
        match node:
            case Use() if node.function:
                return self._result(node, loops, {x.letter for x in loops} - summed)
            case Reduce():
                return replace(node, body=self._lifted(node.body, loops, summed | {*node.indices}))
            case Apply():
                if id(node) not in self._changed:  # a product holds each of its factors twice
                    arguments = tuple(self._lifted(x, loops, summed) for x in node.arguments)
                    factors = tuple(self._lifted(x, loops, summed) for x in node.factors)
                    self._changed[id(node)] = replace(node, arguments=arguments, factors=factors)
                return self._changed[id(node)]
        return node

    def _result(self, use: Use, loops: tuple[ForLoop, ...], fixed: set[str]) -> Use:
        """The element of a temporary that stands for a use such as `inv(A)[e,i,j]`."""
        split = len(use.subscripts) - MATRIX_FUNCTIONS[use.function].rank
        outer, inner = use.subscripts[:split], use.subscripts[split:]
        batch = [x for x in dict.fromkeys(y for s in outer for y in s.indices) if x not in fixed]
        call = _Call.of(use, outer, batch)
        if call not in self.current or not self._still_holds(self.current[call], use, loops):
            self.current[call] = self._statement(use, outer, batch, loops)
            self.done.append(self.current[call])
        return Use(use.at, self.current[call].target.name, (*map(syntax.plain, batch), *inner))

    def _still_holds(self, made: Assignment, use: Use, loops: tuple[ForLoop, ...]) -> bool:
        """Whether its loops go on, and none that has begun since then writes the matrix."""
        depth = len(made.loops)
        entered = set(loops[depth:])
        changes = any(s.target.name == use.name and entered & set(s.loops) for s in self.written)
        return made.loops == loops[:depth] and not changes

    def _statement(
        self, use: Use, outer: Sequence[Affine], batch: Sequence[str], loops: tuple[ForLoop, ...]
    ) -> Assignment:
        taken, looped = self.letters.taken, {x.letter for x in loops}
        own = {x: self.letters.rename(x) if x in looped else x for x in batch}
        sides = [_claimed(f"{use.name}_{x}", taken) for x in ("row", "column")]
        axes = [sides[axis] for axis in MATRIX_FUNCTIONS[use.function].result_axes]
        if len(set(axes)) < len(axes):
            axes[0] = _claimed(f"{use.name}_pivot", taken)
        name = _claimed(f"{use.function}_{use.name}", self.operands)
        target = Use(use.at, name, tuple(map(syntax.plain, (*own.values(), *axes))))
        subscripts = (*(_relettered(x, own) for x in outer), *map(syntax.plain, sides))
        matrix = Use(use.at, use.name, subscripts)
        return Assignment(target, (matrix,), False, True, loops, use.function)


def _relettered(subscript: Affine, names: Mapping[str, str], at: int | None = None) -> Affine:
    """With other names for some indices. `at` replaces the places of its index operands."""

    def changed(term: str | Use | Divided) -> str | Use | Divided:
        if isinstance(term, Divided):
            return term._replace(dividend=_relettered(term.dividend, names, at))
        if isinstance(term, Use):
            subscripts = tuple(_relettered(x, names, at) for x in term.subscripts)
            return replace(term, at=term.at if at is None else at, subscripts=subscripts)
        return names.get(term, term)

    return Affine(tuple((changed(x), times) for x, times in subscript.terms), subscript.offset)
