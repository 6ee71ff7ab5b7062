"""Find what is valid in a formula, but surely not what its author meant."""

from collections.abc import Iterator, Sequence

from einsmith.read.formulas import syntax
from einsmith.read.formulas.roles import Names
from einsmith.read.formulas.syntax import Apply, Assignment, Node


def cautions(statements: Sequence[Assignment], names: Names) -> Iterator[tuple[int, str]]:
    """The offset and the cause of each."""
    reads = [use for statement in statements for use in syntax.uses(*statement.terms)]
    for name in names.having("temporary"):
        if all(use.name != name for use in reads):
            yield names.first[name].at, f"the temporary {name} is never read"
    for statement in statements:
        left = set(syntax.free(statement.target))
        for term in statement.terms:
            summed = set(syntax.free(term)) - left
            yield from _repeated_terms(term, summed)
            for use in syntax.uses(term):
                if use.name in summed | left and names.roles[use.name] == "scalar":
                    yield use.at, f"this {use.name} is a scalar argument, not the index's value"


def _repeated_terms(term: Node, summed: set[str]) -> Iterator[tuple[int, str]]:
    """An inner sum in which one product seems to contract an index that all else lacks."""
    for inner in syntax.walk(term):
        if not (isinstance(inner, Apply) and inner.op == "+"):
            continue
        parts = [syntax.unsigned(x)[0] for x in inner.arguments]
        for index in syntax.free(inner):
            part, *others = (x for x in parts if index in syntax.free(x))
            is_product = isinstance(part, Apply) and part.op == "mul"
            if index in summed and is_product and not others:
                inside, in_all = (
                    sum(index in syntax.free(use) for use in syntax.uses(x)) for x in (part, term)
                )
                if inside == in_all > 1:
                    yield (
                        part.at,
                        f"{index} is summed around the whole term, not just this product, so what "
                        f"is added to it counts once for each {index}; write add({index}: ...) "
                        "around the product",
                    )
