"""Turn matrix functions into factorisations and solves, so that no product forms an inverse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Function,
    Lookup,
    MatrixStatement,
    Statement,
    Subscript,
    folds,
    free_indices,
    rewritten,
)
from einsmith.model.sizes import Size
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts


@dataclass(frozen=True)
class Solve(trees.Opaque):
    """Gives its target a matrix function's value, or the product of that and right sides.

    Its value says just that, as if the function's temporary had been formed: it is that temporary,
    times any right sides. The result's axes have letters that the right sides lack.
    """

    made: MatrixStatement = field(kw_only=True)

    @property
    def result(self) -> Access:
        first = self.value.arguments[0]
        assert isinstance(first, Access)
        return first

    @property
    def batch(self) -> tuple[str, ...]:
        return self.result.indices[: len(self.made.batch)]

    @property
    def axes(self) -> tuple[str, ...]:
        """The letters of the function's value, within one item of the batch."""
        return self.result.indices[len(self.made.batch) :]

    @property
    def sides(self) -> Element | None:
        last = self.value.arguments[-1]
        return last if self.value.summed and isinstance(last, Element) else None

    @property
    def side_letters(self) -> tuple[str, ...]:
        """Those that tell one right side from another."""
        own = free_indices(self.sides) if self.sides else ()
        return tuple(x for x in own if x not in self.result.indices)

    @property
    def whole_letters(self) -> tuple[str, ...]:
        return self.axes


def isolated(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """The statements with a Solve for each use of a matrix function. Only those then read it."""
    made = {s.target.operand: s for s in statements if isinstance(s, MatrixStatement)}
    if not made:
        return list(statements)
    isolator = _Isolator(made, facts)
    return [x for statement in statements for x in isolator.statement(statement)]


def is_inverse(factor: Expression, facts: Facts) -> bool:
    inner = _unwrapped(factor)[0]
    return isinstance(inner, Element) and inner.operand in facts.inverses


def forms_inverse(node: Fold, facts: Facts, deep: bool = True) -> bool:
    """Whether it needs an inverse's own elements. Unless `deep`, only its arguments count."""
    for fold in folds(node) if deep else (node,):
        if any(is_inverse(x, facts) for x in fold.arguments) and not any(_solvable(fold, facts)):
            return True
    return False


def _solvable(product: Fold, facts: Facts) -> Iterator[tuple[int, int]]:
    """The place of each factor that is an inverse, and an axis of it, -2 or -1, along which it is
    summed against another factor."""
    if not trees.is_product(product) or product.ranges or product.arithmetic.reduction != "add":
        return
    for place, factor in enumerate(product.arguments):
        inverse, others = _unwrapped(factor)[0], _without(product.arguments, place)
        if not (isinstance(inverse, Element) and inverse.operand in facts.inverses):
            continue
        if any(x.dtype.kind == "complex" != inverse.dtype.kind for x in others):
            continue
        for axis in (-1, -2):
            letter, whole = (
                inverse.subscripts[axis].plain,
                facts.operands[inverse.operand].axes[axis],
            )
            if (
                letter in product.summed
                and inverse.indices.count(letter) == 1
                and facts.sizes[letter] == facts.sizes[str(whole)]
                and any(letter in free_indices(x) for x in others)
            ):
                yield place, axis


def _without(factors: Sequence[Expression], place: int) -> list[Expression]:
    return [*factors[:place], *factors[place + 1 :]]


@dataclass
class _Isolator:
    made: dict[str, MatrixStatement]  # by the name of its temporary
    facts: Facts
    _ahead: list[Statement] = field(default_factory=list)  # of the statement at hand
    _formed: dict[str, str] = field(default_factory=dict)  # the temporaries that hold whole values

    def statement(self, statement: Statement) -> list[Statement]:
        if statement.target.operand in self.made:
            return [statement]
        self._ahead = []
        value = self._changed(statement.value)
        if not self._ahead and value == statement.value:
            return [statement]
        return [*self._ahead, trees.with_value(statement, value)]

    def _changed(self, node: Expression) -> Expression:
        if isinstance(node, Element):
            return self._whole(node) if node.operand in self.made else node
        if not isinstance(node, trees.Compound):
            return node
        if trees.is_ranged(node):  # no solve can take the place of a part of a sum
            return rewritten(node, lambda x: self._changed(x) if isinstance(x, Element) else x)
        if isinstance(node, Fold) and (found := next(_solvable(node, self.facts), None)):
            return self._solved(node, *found)
        return replace(node, arguments=tuple(map(self._changed, node.arguments)))

    def _solved(self, product: Fold, place: int, axis: int) -> Expression:
        inverse, wrappers = _unwrapped(product.arguments[place])
        assert isinstance(inverse, Element)
        made, dtype, facts = self.made[inverse.operand], inverse.dtype, self.facts
        letter, kept = str(inverse.subscripts[axis].plain), inverse.subscripts[-3 - axis]
        others = _without(product.arguments, place)
        along = [x for x in others if letter in free_indices(x)]
        rest = [x for x in others if letter not in free_indices(x)]
        needed = {*inverse.indices, *(y for x in rest for y in free_indices(x))}
        summed_now = [x for x in product.summed if x not in needed]
        sides: Expression = along[0]
        if along[1:] or summed_now or sides.dtype != dtype:
            sides = trees.fold("mul", dtype, along, summed_now)
        conjugates = wrappers.count("conj") % 2 == 1  # conj(M) b is conj(M conj(b))
        sides = Function("conj", (sides,)) if conjugates else sides
        sides = self._in_memory(self._changed(sides), letter)

        batch = tuple(str(x.plain) for x in inverse.subscripts[:-2])
        row = kept.plain or ""
        size = facts.sizes[made.target.indices[-3 - axis]]
        if row in ("", *batch, *sides.indices) or facts.sizes[row] != size:
            row = facts.fresh_letter(size, "row")
        result = Access(
            inverse.operand, (*batch, *((row, letter), (letter, row))[axis == -2]), dtype
        )
        columns = [x for x in dict.fromkeys(sides.indices) if x not in result.indices]
        value = trees.fold("mul", dtype, [result, sides], [letter])
        let = facts.let(f"solved_{made.matrix.operand}", value, (*batch, row, *columns))
        self._ahead.append(Solve(let.target, value, made=made))

        subscripts = (*inverse.subscripts[:-2], kept, *let.target.subscripts[len(batch) + 1 :])
        solved: Expression = let.target
        if subscripts != let.target.subscripts:
            solved = self._element(let.target, subscripts)
        for name in wrappers:
            solved = Function(name, (solved,))
        left = tuple(x for x in product.summed if x != letter and x not in summed_now)
        how = replace(product.arithmetic, casts=product.arithmetic.casts[: len(rest) + 1])
        if not (rest or left) and solved.dtype == product.dtype:
            return solved
        return self._changed(Fold(how, left, (solved, *rest)))

    def _element(self, whole: Element, subscripts: tuple[Subscript, ...]) -> Element:
        letters = tuple(x.plain or "" for x in subscripts)
        sizes: list[Size | None] = [self.facts.sizes.get(x) for x in letters]
        if sizes == [self.facts.sizes[x] for x in whole.indices]:
            return Access(whole.operand, letters, whole.dtype)
        return Lookup(whole.operand, subscripts, whole.dtype)

    def _in_memory(self, sides: Expression, letter: str) -> Element:
        """Right sides that are not a plain array get a temporary, with the summed letter first."""
        if isinstance(sides, Access) and not self.facts.operands[sides.operand].known:
            return sides
        letters = self.facts.axes(sides)
        if letters[-1] == letter and len(letters) > 1:
            letters[-2:] = letters[:-3:-1]
        self._ahead.append(let := self.facts.let("sides", sides, letters))
        return let.target

    def _whole(self, element: Element) -> Element:
        """The same element of a temporary that holds the function's whole value."""
        made = self.made[element.operand]
        if element.operand not in self._formed:
            let = self.facts.let(f"whole_{element.operand}", made.target, made.target.indices)
            self._ahead.append(Solve(let.target, let.value, made=made))
            self._formed[element.operand] = name = let.target.operand
            operands = self.facts.operands
            operands[name] = replace(operands[name], known=operands[element.operand].known)
        return replace(element, operand=self._formed[element.operand])


def _unwrapped(factor: Expression) -> tuple[Expression, list[str]]:
    """The factor without its signs and conjugations, and those."""
    wrappers = []
    while isinstance(factor, Function) and factor.name in ("neg", "conj"):
        wrappers.append(factor.name)
        factor = factor.arguments[0]
    return factor, wrappers
