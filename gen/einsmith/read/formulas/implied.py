"""Name the temporaries that a formula implies: one for each `require`, and one for each matrix
function, which gets a statement of its own ahead of its first use."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from einsmith.model.formula import ForLoop
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.read.formulas import syntax
from einsmith.read.formulas.syntax import Affine, Apply, Assignment, Node, Reduce, Use


def with_implied_statements(statements: Sequence[Assignment], taken: set[str]) -> list[Assignment]:
    """`taken` holds the names of the row's indices and sizes, and gains the new letters."""
    nodes = [x for s in statements for x in syntax.walk(s.target, *s.terms)]
    uses = [y for x in nodes for y in (x, *syntax.index_operands(x)) if isinstance(y, Use)]
    unnamed = {s.target for s in statements if s.implied_by}
    lifter = _Lifter(statements, {use.name for use in uses if use not in unnamed}, taken)
    for statement in statements:
        lifter.add(statement)
    return lifter.done


def unused_name(stem: str, taken: set[str]) -> str:
    return next(x for n in range(2, len(taken) + 3) if (x := f"{stem}_{n}") not in taken)


def _claimed(stem: str, taken: set[str]) -> str:
    taken.add(name := unused_name(stem, taken) if stem in taken else stem)
    return name


@dataclass
class _Lifter:
    written: Sequence[Assignment]
    operands: set[str]
    indices: set[str]
    done: list[Assignment] = field(default_factory=list)
    # The statements of the matrix functions whose arguments have not been written since.
    current: list[Assignment] = field(default_factory=list)
    _changed: dict[int, Node] = field(default_factory=dict)  # by the id of a node as written

    def add(self, statement: Assignment) -> None:
        target = statement.target
        terms = tuple(self._lifted(x, statement.loops, frozenset()) for x in statement.terms)
        if statement.implied_by:
            target = replace(target, name=_claimed(target.name, self.operands))
        self.done.append(replace(statement, target=target, terms=terms))
        self.current = [s for s in self.current if _matrix(s).name != target.name]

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
        function = MATRIX_FUNCTIONS[use.function]
        split = len(use.subscripts) - function.rank
        outer, inner = use.subscripts[:split], use.subscripts[split:]
        batch = [x for x in dict.fromkeys(y for s in outer for y in s.indices) if x not in fixed]
        made = next((s for s in self.current if self._serves(s, use, batch, outer, loops)), None)
        if made is None:
            name = _claimed(f"{use.function}_{use.name}", self.operands)
            sides = [_claimed(f"{use.name}_{x}", self.indices) for x in ("row", "column")]
            axes = [sides[axis] for axis in function.result_axes]
            if len(set(axes)) < len(axes):
                axes[0] = _claimed(f"{use.name}_pivot", self.indices)
            target = Use(use.at, name, tuple(map(syntax.plain, (*batch, *axes))))
            matrix = Use(use.at, use.name, (*outer, *map(syntax.plain, sides)))
            made = Assignment(target, (matrix,), False, True, loops, use.function)
            self.done.append(made)
            self.current.append(made)
        return Use(use.at, made.target.name, (*map(syntax.plain, batch), *inner))

    def _serves(
        self,
        made: Assignment,
        use: Use,
        batch: Sequence[str],
        outer: Sequence[Affine],
        loops: tuple[ForLoop, ...],
    ) -> bool:
        """Whether an earlier statement has the function's value for just these matrices."""
        matrix, depth = _matrix(made), len(made.loops)
        if (made.implied_by, matrix.name, made.loops) != (use.function, use.name, loops[:depth]):
            return False
        entered = set(loops[depth:])
        if any(s.target.name == use.name and entered & set(s.loops) for s in self.written):
            return False
        own = syntax.free(made.target)[: -MATRIX_FUNCTIONS[use.function].rank or None]
        return _numbered(matrix.subscripts[:-2], own) == _numbered(outer, batch)


def _matrix(statement: Assignment) -> Use:
    return next(syntax.uses(*statement.terms))


def _numbered(subscripts: Sequence[Affine], batch: Sequence[str]) -> list[object]:
    """Equal for subscripts that name the same matrices. A plain index of the batch spans its axis,
    whatever it is called."""

    def key(term: str | Use | syntax.Divided) -> object:
        if isinstance(term, syntax.Divided):
            return _numbered([term.dividend], ()), term.divisor, term.remainder
        return term if isinstance(term, str) else (term.name, syntax.free(term))

    return [
        batch.index(s.plain)
        if s.plain in batch
        else ([(key(x), x in batch, times) for x, times in s.terms], s.offset)
        for s in subscripts
    ]
