"""What `einsmith explain` says of a formula's contraction order and operation count."""

from typing import NamedTuple

from einsmith.model.kernel import Kernel
from einsmith.plan.lower import rewriting, sparsity, trees
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.facts import Facts


class Summary(NamedTuple):
    lines: list[str]  # the statements, with parentheses that give the order
    operations: sparsity.Count


def summary(kernel: Kernel, order: int = 0) -> Summary:
    """The formula after rewriting, in the contraction order that is a schedule's `order`."""
    algebra = Algebra(Facts.of(kernel), order)
    usual = kernel.fast_path or kernel
    statements = rewriting.simplified(usual.formula.statements, algebra)
    statements = rewriting.with_temporaries(statements, algebra.facts)
    lines: list[str] = []
    for statement in statements:
        if isinstance(statement, trees.Mirror):
            lines[-1] += ", the lower triangle and its mirror image"
        else:
            let = "let " * algebra.facts.is_temporary(statement.target.operand)
            lines.append(let + trees.statement_text(statement))
    return Summary(lines, sparsity.count(statements, algebra.facts))
