"""Split a statement into a reduction, which a tile computes, and the epilogue ops that follow."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.dtypes import Dtype
from einsmith.model.formula import (
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    Statement,
    free_indices,
)
from einsmith.plan.ir.problem import Calculation, EpilogueOp
from einsmith.plan.lower import positions, selections, trees
from einsmith.plan.lower.beta_zero import scaled_target
from einsmith.plan.lower.trees import Compound, fold, is_product, is_sum, is_uniform, signed


@dataclass(frozen=True)
class ReductionSplit:
    """A reduction, `core`, and the epilogue ops that are then applied to it in registers."""

    core: Fold
    epilogue_ops: tuple[EpilogueOp[Expression], ...] = ()
    calculation: Calculation | None = None  # of a term from the core's arguments, for its operation

    @property
    def arguments(self) -> list[Expression]:
        return [*self.core.arguments, *(x for op in self.epilogue_ops for x in op.inputs)]

    @property
    def to_materialise(self) -> list[Expression]:
        """The arguments that are not in memory and need temporaries, from the simplest."""
        found = dict.fromkeys(x for x in self.arguments if isinstance(x, Compound))
        return sorted(found, key=lambda x: sum(1 for _ in trees.nodes(x)))

    def then(self, op: EpilogueOp[Expression]) -> "ReductionSplit":
        return replace(self, epilogue_ops=(*self.epilogue_ops, op))


def reads_target(core: Fold, target: Element) -> bool:
    """Whether its terms need the element that it writes, which partial sums would overwrite."""
    elements = (x for x in core.arguments if isinstance(x, Element))
    return any((x.operand, x.subscripts) == (target.operand, target.subscripts) for x in elements)


def split_reduction(statement: Statement, fixed: Collection[str] = ()) -> ReductionSplit:
    """`fixed` has letters of the target that take only one index, and so repeat no sum."""
    return _Splitter(statement, set(statement.target.indices).difference(fixed)).root()


@dataclass(frozen=True)
class _Splitter:
    statement: Statement
    letters: set[str]  # that vary in its target

    def root(self) -> ReductionSplit:
        value = self.statement.value
        how, first = value.arithmetic, value.arguments[0]
        if trees.is_arg_reduction(value) and not value.ranges:
            return ReductionSplit(fold("mul", value.dtype, [value]))
        if len(value.arguments) == 1 and not value.summed and isinstance(first, Compound):
            exact = how.casts[0] == how.accumulator == first.dtype
            converts = how.casts[0] in (first.dtype, how.result)
            converts &= how.accumulator in (first.dtype, how.result.working)
            if exact or (converts and not self.statement.accumulate):
                return self._inner(first, first.dtype)
        if value.summed and not self._suits_a_tile(value):
            return ReductionSplit(through_scratch(value))
        return self._unsummed(value) or ReductionSplit(value)

    def _suits_a_tile(self, core: Fold) -> bool:
        """Whether its sum would be done just once for each output, and not over the output."""
        once = self.letters <= set(free_indices(core))
        return once and not reads_target(core, self.statement.target)

    def _carries(self, node: Expression, dtype: Dtype) -> bool:
        """Whether it can be left in the registers for later epilogue ops."""
        if positions.is_count(node) or trees.is_arg_reduction(node):  # no tile computes those
            return False
        if isinstance(node, Function):
            return node.dtype == dtype
        if not (isinstance(node, Fold) and node.dtype == node.arithmetic.accumulator == dtype):
            return False
        how = node.arithmetic
        if how.operation in COMPARISONS or (how.reduction == "mean" and node.summed):
            return False
        statement = self.statement
        joins = not statement.accumulate or how.reduction == trees.joining(statement.value)
        return not node.summed or (joins and self._suits_a_tile(node))

    def _inner(self, node: Expression, dtype: Dtype) -> ReductionSplit:
        if not (isinstance(node, Compound) and self._carries(node, dtype)):
            return ReductionSplit(fold("mul", dtype, [node]))
        if isinstance(node, Fold):
            return self._unsummed(node) or ReductionSplit(node)
        if selections.is_selection(node):
            return self._selection(node)
        first, *others = node.arguments
        op = EpilogueOp(node.name, tuple(others), 0, tuple(x.dtype for x in others))
        return self._inner(first, dtype).then(op)

    def _selection(self, node: Function) -> ReductionSplit:
        """Any argument may be the one in the accumulators. The others convert as they load."""
        place = self._lead(list(map(_as_loaded, node.arguments)), node.dtype) or 0
        others = (*node.arguments[:place], *node.arguments[place + 1 :])
        dtypes = tuple(x.dtype for x in others)
        op = EpilogueOp(node.name, tuple(map(_as_loaded, others)), place, dtypes)
        return self._inner(node.arguments[place], node.dtype).then(op)

    def _lead(self, arguments: Sequence[Expression], dtype: Dtype) -> int | None:
        """The place of the argument that gains most from being computed in the accumulators."""
        letters = self.letters

        def worth(place: int) -> tuple[bool, bool, int, int]:
            node = arguments[place]
            size = sum(1 for _ in trees.nodes(node))
            contracts = trees.contracts(node)
            return contracts, not is_sum(node), 0 if contracts else size, place

        fit = [
            place
            for place, node in enumerate(arguments)
            if self._carries(node, dtype)
            and (letters <= set(free_indices(node)) or not trees.contracts(node))
            and (len(arguments) == 1 or len(free_indices(node)) >= min(1, len(letters)))
        ]
        return max(fit, key=worth, default=None)

    def _unsummed(self, node: Fold) -> ReductionSplit | None:
        how, arguments = node.arithmetic, node.arguments
        if node.summed or how.operation in COMPARISONS or not is_uniform(node):
            return None
        if is_sum(node) and any(isinstance(x, Compound) for x in arguments):
            return self._terms(arguments, how.accumulator)
        place = self._lead(arguments, how.accumulator) if len(arguments) <= 2 else None
        if place is None:
            return None
        split = self._inner(arguments[place], how.accumulator)
        others = arguments[:place] + arguments[place + 1 :]
        return split.then(EpilogueOp(how.operation, others, place)) if others else split

    def _terms(self, arguments: Sequence[Expression], dtype: Dtype) -> ReductionSplit:
        terms = [signed(x) if x.dtype == dtype else (False, x) for x in arguments]
        guarded = [term for term in terms if scaled_target(self.statement, term[1])]
        terms = [term for term in terms if term not in guarded]
        place = self._lead([x for _, x in terms], dtype)
        negative, lead = terms.pop(place or 0) if terms else (False, Literal(0, dtype))
        split = self._inner(lead, dtype)
        if negative:
            plain = next((t for t in terms if not t[0] and not _is_pair(t[1], dtype)), None)
            if plain:
                terms.remove(plain)
            split = split.then(EpilogueOp("sub", (plain[1],), 1) if plain else EpilogueOp("neg"))
        # Terms with a reduction come last, so that the other terms need not wait for them.
        for minus, term in sorted(terms, key=lambda t: trees.contracts(t[1])):
            if isinstance(term, Fold) and _is_pair(term, dtype):
                split = split.then(EpilogueOp("msub" if minus else "madd", term.arguments, 2))
            else:
                split = split.then(EpilogueOp("sub" if minus else "add", (term,)))
        for minus, term in guarded:
            scalar = scaled_target(self.statement, term)
            assert scalar
            factors = (scalar, self.statement.target)
            split = split.then(
                EpilogueOp("msub" if minus else "madd", factors, 2, unless_zero=True)
            )
        return split


def _as_loaded(node: Expression) -> Expression:
    """The leaf, if it does no more than convert one."""
    if isinstance(node, Fold) and not isinstance(leaf := node.arguments[0], Compound):
        return leaf if node == fold("mul", node.dtype, [leaf]) else node
    return node


def _is_pair(term: Expression, dtype: Dtype) -> bool:
    """Whether it is a product that a multiply-add can take."""
    if not (isinstance(term, Fold) and is_product(term) and is_uniform(term)):
        return False
    return term.dtype == dtype and len(term.arguments) == 2 and not term.summed


def through_scratch(value: Fold) -> Fold:
    """The same value as a copy of its sum, so that the sum goes into a temporary."""
    how = value.arithmetic
    total = replace(value, arithmetic=replace(how, result=how.accumulator))
    copying = replace(how, casts=(how.accumulator,), operation="mul")
    return Fold(replace(copying, reduction=trees.joining(value)), (), (total,))
