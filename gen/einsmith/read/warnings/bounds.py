"""A name in the bound of a range that looks like a length, and is an index that gets summed."""

from einsmith.read.formulas import syntax
from einsmith.read.formulas.syntax import Reduce
from einsmith.read.warnings.subject import Findings, Subject


def find(subject: Subject) -> Findings:
    for statement in subject.meaning.written:
        for term in statement.terms:
            nodes = list(syntax.walk(term))
            reductions = [x for x in nodes if isinstance(x, Reduce)]
            others = (y for x in nodes if not isinstance(x, Reduce) for y in syntax.own_indices(x))
            in_use = {*syntax.given_indices(statement), *others}
            for node in reductions:
                for name in (x for bound in syntax.subscripts(node) for x in bound.leaves):
                    if isinstance(name, str) and name in syntax.free(term) and name not in in_use:
                        in_use.add(name)
                        yield (
                            node.at,
                            f"the {name} in this range is an index, so the range is taken for each "
                            f"{name} in turn; for a length that the caller passes, write {name}[]",
                        )
