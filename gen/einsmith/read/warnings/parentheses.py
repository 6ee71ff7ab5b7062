"""An index that is summed around a whole term, where brackets seem to sum it sooner.

A reader of Einstein's notation takes `(a[k] * b[k])` for a finished sum. That does no harm while
the term is linear in it, nor if something outside the brackets still needs `k`. The divisor of
`x[j] / (x[k])` is taken for a finished sum too, and so is that of `(w[k] * x[k]) / (w[k])`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from einsmith.model.functions import LINEAR
from einsmith.read.formulas import syntax
from einsmith.read.formulas.syntax import Apply, Node, Number, Reduce, Use
from einsmith.read.warnings.subject import Findings, Subject


@dataclass(frozen=True)
class _Reading:
    """What becomes of an index within a node, if every product sums the indices that it repeats."""

    product: Node | None = None  # the first that sums it; None if the node still depends on it
    differs: str | None = None  # what the formula does instead, if that is not the same
    noun: str = "product"  # what to call `product`


_FREE = _Reading()


def find(subject: Subject) -> Findings:
    statements = zip(subject.meaning.written, subject.kernel.formula.statements, strict=False)
    for statement, typed in statements:
        left = syntax.given_indices(statement)
        if statement.implied_by == "require":
            yield from _unsummed_contractions(statement.terms[0], left)
        for term in () if statement.implied_by else statement.terms:
            misread: dict[tuple[int, str, str], list[str]] = {}
            for index in (x for x in syntax.free(term) if x not in left):
                reading = _Reader(index, typed.target.dtype.is_integer).node(term)
                if reading and reading.product and reading.differs:
                    place = (reading.product.at, reading.noun, reading.differs)
                    misread.setdefault(place, []).append(index)
            for (at, noun, differs), indices in misread.items():
                yield at, _cause(",".join(indices), noun, differs)


def _unsummed_contractions(condition: Node, fixed: Sequence[str]) -> Findings:
    """`require` sums nothing. That suits `a[i] * b[i]`, but hardly `A[i,j] * x[j]`."""
    misread: dict[int, list[str]] = {}
    for index in (x for x in syntax.free(condition) if x not in fixed):
        reading = _Reader(index, truncates=False).node(condition)
        if reading and isinstance(product := reading.product, Apply):
            letterings = {frozenset(syntax.free(x)) - {*fixed} for x in product.arguments}
            if len({x for x in letterings if index in x}) > 1:
                misread.setdefault(product.at, []).append(index)
    for at, indices in misread.items():
        listed = ",".join(indices)
        cause = f"require sums nothing, so its condition must hold for each {listed}"
        remedy = f"write add({listed}: ...) around this product, or min({listed}: ...) around all"
        yield at, f"{cause}; {remedy}"


def _cause(indices: str, noun: str, differs: str) -> str:
    return (
        f"{indices} is summed around the whole term, not just this {noun}, so {differs} for each "
        f"{indices}; write add({indices}: ...) around each such {noun}, or else around the term"
    )


@dataclass(frozen=True)
class _Reader:
    """Its methods give None for what lacks the index."""

    index: str
    truncates: bool  # whether the statement divides integers

    def node(self, node: Node) -> _Reading | None:
        match node:
            case Use() | syntax.Position():
                return _FREE if self.index in syntax.free(node) else None
            case Reduce() if self.index in node.indices:
                return _FREE if self.index in syntax.free(node) else None
            case Reduce() if self.index in syntax.own_indices(node):  # in a bound
                return _FREE
            case (
                Apply(op="where", arguments=(condition, taken, Number(value=0)))
                | Apply(op="where", arguments=(condition, Number(value=0), taken))
            ) if self.index not in syntax.free(condition):
                return self.node(taken)  # a sum of zeros is 0
            case Reduce(reduction="add" | "mean"):
                return self.node(node.body)
            case Reduce():
                return _joined([self.node(node.body)], f"{node.reduction} is taken once")
            case Apply(op="mul"):
                return self._product(node, sums=True)
            case Apply(op="div"):
                return self._quotient(node)
            case Apply(op="+" | "add" | "sub"):
                terms = list(map(self.node, node.arguments))
                return _joined(terms, "what is added to it counts once" if None in terms else None)
            case Apply() if node.op in LINEAR or syntax.is_conversion(node):
                return self.node(node.arguments[0])
            case Apply():
                return _joined(list(map(self.node, node.arguments)), f"{node.op} is taken once")
        return None

    def _product(self, node: Apply, sums: bool) -> _Reading | None:
        factors = [x for x in map(self.node, node.factors) if x]
        if _FREE in factors:
            return _Reading(node) if sums and factors[1:] else _FREE
        return _joined(factors, "the brackets are multiplied once" if factors[1:] else None)

    def _quotient(self, node: Apply) -> _Reading | None:
        top, *divisors = node.arguments
        top, bottoms = syntax.unsigned(top)[0], list(map(self.node, divisors))
        # The product before a division sign has no brackets, unless it is its own one factor.
        is_bare = isinstance(top, Apply) and top.op == "mul" and len(top.factors) > 1
        divisor = divisors[0]
        if bottoms == [_FREE] and (self._normalises(top, divisor) or _cancels(top, divisor)):
            return _Reading(divisor, "it divides once", "divisor")
        if any(bottoms):
            above = self._product(top, False) if is_bare and isinstance(top, Apply) else None
            return _joined([above or self.node(top), *bottoms], "it divides once")
        rounds = self.truncates and not is_bare
        return _joined([self.node(top)], "it divides and truncates once" if rounds else None)

    def _normalises(self, top: Node, divisor: Node) -> bool:
        """Whether one element of an operand is divided by all of them, as in `x[j] / x[k]`."""
        above, below = syntax.free(top), syntax.free(divisor)
        shared = {x.name for x in syntax.uses(top) if not set(syntax.free(x)) <= set(below)}
        return self.index not in above and any(
            x.name in shared and self.index in syntax.free(x) for x in syntax.uses(divisor)
        )


def _cancels(top: Node, divisor: Node) -> bool:
    """Whether the divisor is one of the factors above it, as a weighted mean's weights are."""
    factors = top.arguments if isinstance(top, Apply) and top.op == "mul" else ()
    return isinstance(divisor, Use) and any(replace(x, at=divisor.at) == divisor for x in factors)


def _joined(parts: Sequence[_Reading | None], differs: str | None) -> _Reading | None:
    """The reading of an operation on `parts`, which `differs` unless it is linear in them."""
    having = [part for part in parts if part]
    if not having or _FREE in having:
        return _FREE if having else None
    first = next((part for part in having if part.differs), having[0])
    return replace(first, differs=first.differs or differs)
