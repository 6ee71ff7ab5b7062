"""The contraction order of a product: opt_einsum's path, with sparsity in the cost.

Up to a few factors it is optimal, by dynamic programming over subsets. More are first joined
greedily.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, takewhile
from typing import NamedTuple

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import I8, I32, U8, Dtype
from einsmith.model.even_odd import contracted_letter
from einsmith.model.formula import Access, Expression, Fold, free_indices
from einsmith.plan.lower import even_odd, solves, sparsity
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.trees import fold, names_in
from einsmith.plan.machine import heuristics

EXACT_TERMS = 1 << 15  # products of two bytes whose sum an i32 holds
# Times its work, for a contraction that leaves an even_odd matrix whole, or that forms an inverse.
LAST_RESORT_COST = 1e15

Factor = tuple[Expression, Dtype]  # with the dtype to which it is cast
Subset = frozenset[int]  # of a product's factors, by place


class Tree(NamedTuple):
    """A contraction tree of some of the factors."""

    cost: float  # in multiply-adds
    node: Expression
    cast: Dtype  # to which its parent casts it
    letters: frozenset[str]  # that are free
    is_dense: bool


@dataclass(frozen=True)
class Product:
    factors: Sequence[Factor]
    summed: Sequence[str]
    dtype: Dtype
    facts: Facts
    triangle: sparsity.Triangle = None
    computed: Collection[Hashable] = ()  # canonical keys of earlier products, which cost nothing
    overwritten: str = ""  # an operand that the statement writes
    whole: bool = False  # whether a temporary of any size can be held

    def orders(self) -> list[Tree]:
        """The cheapest tree, and those of about its cost that differ in their last contraction."""
        scores = [self._growth]
        if len(self.factors) > heuristics.EXHAUSTIVE_FACTORS:
            scores.append(self._own_cost)
        return min(map(self._search, scores), key=lambda trees: trees[0].cost)

    def _search(self, score: Callable[[Tree, Tree, Tree], tuple[float, float]]) -> list[Tree]:
        """Join the pair with the least `score` until few are left, then weigh every order."""
        everything = frozenset(range(len(self.factors)))
        letters = [set(free_indices(node)) for node, _ in self.factors]

        def inner(group: Subset) -> set[str]:
            """The summed letters that no factor outside the group has."""
            others = (letters[index] for index in everything - group)
            own = set().union(*(letters[index] for index in group)).difference(*others)
            return set(self.summed) if group == everything else own.intersection(self.summed)

        best = {frozenset([i]): self._leaf(i, inner(frozenset([i]))) for i in sorted(everything)}
        pending = {group: inner(group) & set(free_indices(t.node)) for group, t in best.items()}

        def joined(left: Subset, right: Subset) -> Tree:
            done = (inner(side) - pending.get(side, set()) for side in (left, right))
            return self._joined(best[left], best[right], inner(left | right).difference(*done))

        if len(everything) == 1:
            return [best[everything]]
        groups = list(best)
        pairs: dict[tuple[Subset, Subset], Tree] = {}
        few = heuristics.EXHAUSTIVE_FACTORS
        while len(groups) > (few if len(everything) <= few else few - 3):
            pairs = {pair: pairs.get(pair) or joined(*pair) for pair in combinations(groups, 2)}
            linked = [(a, b) for a, b in pairs if best[a].letters & best[b].letters]
            a, b = min(linked or pairs, key=lambda p: score(pairs[p], best[p[0]], best[p[1]]))
            best[a | b] = pairs[a, b]
            groups = [group for group in groups if group not in (a, b)] + [a | b]
        options: list[Tree] = []
        for size in range(2, len(groups) + 1):
            slack = heuristics.RIVAL_ORDER_FACTOR if size == len(groups) else 1
            for chosen in combinations(groups, size):
                options, least = [], math.inf
                bounds = (
                    (self._lower_bound(best[a], best[b]), a, b) for a, b in _bipartitions(chosen)
                )
                for bound, left, right in sorted(bounds, key=lambda split: split[0]):
                    if bound > slack * least:
                        break
                    options.append(joined(left, right))
                    least = min(least, options[-1].cost)
                options.sort(key=lambda tree: tree.cost)
                best[frozenset().union(*chosen)] = options[0]
        return [x for x in options if x.cost <= heuristics.RIVAL_ORDER_FACTOR * options[0].cost]

    def _lower_bound(self, left: Tree, right: Tree) -> float:
        """A lower bound on the cost of joining them, which is much quicker to find."""
        if self.computed:
            return 0
        work = self.facts.typical(left.letters | right.letters) * (left.is_dense and right.is_dense)
        return left.cost + right.cost + work / (4 if self.triangle else 1)

    def _tree(self, cost: float, node: Expression, cast: Dtype) -> Tree:
        known = self.facts.operands[node.operand].known if isinstance(node, Access) else None
        sparse = sparsity.pattern(node, self.facts) or (
            known and sparsity.is_too_large_to_list(known)
        )
        return Tree(cost, node, cast, frozenset(free_indices(node)), not sparse)

    def _own_cost(self, tree: Tree, left: Tree, right: Tree) -> tuple[float, float]:
        return tree.cost - left.cost - right.cost, len(tree.letters)

    def _growth(self, tree: Tree, left: Tree, right: Tree) -> tuple[float, float]:
        size = self.facts.typical
        growth = size(tree.letters) - size(left.letters) - size(right.letters)
        return growth, self._own_cost(tree, left, right)[0]

    def _leaf(self, index: int, own: set[str]) -> Tree:
        """A factor, summed over the letters that only it has if that saves much."""
        (node, cast), size = self.factors[index], self.facts.typical
        others = {x for other, _ in self.factors for x in free_indices(other)}
        saving = min(size(own), size(others - set(free_indices(node))))
        pays = len(self.factors) != 2 or saving >= heuristics.PRESUM_SAVING
        pays &= len(self.factors) == 1 or not solves.is_inverse(node, self.facts)
        if not (own and (pays or self.overwritten in names_in(node))):
            return self._tree(0, node, cast)
        how = Arithmetic((cast,), "mul", "add", self.dtype, self.dtype)
        summed = Fold(how, tuple(x for x in self.summed if x in own), (node,))
        return self._tree(size(free_indices(node)), summed, self.dtype)

    def _joined(self, left: Tree, right: Tree, summed: set[str]) -> Tree:
        facts = self.facts
        how = Arithmetic((left.cast, right.cast), "mul", "add", self.dtype, self.dtype)
        node = Fold(how, tuple(x for x in self.summed if x in summed), (left.node, right.node))
        if self._is_exact_in_integers(node):
            node = fold("mul", I32, node.arguments, node.summed)
        if self.computed and facts.canonical(node)[0] in self.computed:
            return self._tree(0, node, self.dtype)
        work = max(sparsity.node_count(node, facts, self.triangle))
        cost = left.cost + right.cost + work
        for side in (tree.node for tree in (left, right) if isinstance(tree.node, Fold)):
            if summed or len(free_indices(side)) < len(free_indices(node)):  # else it is fused
                cost += self._storage_cost(side)
        cost = cost + self._idle_lanes(node, left) * work + self._recomputation(left, right)
        avoided = self._wastes_split(node) or solves.forms_inverse(node, facts, deep=False)
        return self._tree(cost + LAST_RESORT_COST * work * avoided, node, self.dtype)

    def _wastes_split(self, node: Fold) -> bool:
        """Whether it takes a matrix whole that another order would split."""
        for place, factor in enumerate(node.arguments):
            if isinstance(factor, Access) and self.facts.operands[factor.operand].parity:
                others = [x for x, _ in self.factors]
                others.remove(factor)
                kept = set(factor.indices).difference(self.summed)
                could = contracted_letter(factor, others, self.summed, kept)
                if could and even_odd.split_place(node, self.facts) != place:
                    return True
        return False

    def _storage_cost(self, node: Fold) -> float:
        """The cost of materialising it. A large temporary is blocked, and so stores its zeros."""
        facts, letters = self.facts, free_indices(node)
        small = facts.typical(letters) <= heuristics.FOLLOWED_PATTERN_ENTRIES
        pattern = sparsity.pattern(node, facts) if small else None
        cost = heuristics.TEMPORARY_MADDS * sparsity.points(pattern, letters, None, facts)
        return cost * heuristics.UNBOUNDED_TEMPORARY_FACTOR ** facts.run_time_rank(letters)

    def _idle_lanes(self, node: Fold, left: Tree) -> float:
        """A small penalty for the lanes left empty at the end of each row, to break ties."""
        if len(self.factors) > heuristics.IDLE_LANE_FACTORS or not (axes := self.facts.axes(node)):
            return 0
        row = takewhile(lambda x: (x in left.letters) == (axes[-1] in left.letters), reversed(axes))
        length = max(1, self.facts.typical(row))
        lanes = max(1, heuristics.TYPICAL_VECTOR_BYTES // self.dtype.size)
        return heuristics.IDLE_LANE_WEIGHT * (-length % lanes) / length

    def _recomputation(self, left: Tree, right: Tree) -> float:
        """The work that is repeated for each block, where a temporary cannot be stored whole.

        Blocks go along a letter of the output. So a large temporary with no such letter is
        recomputed, and so is the cheaper of two large ones that are multiplied together.
        """
        if self.whole:
            return 0
        batch = (left.letters & right.letters).difference(self.summed)

        def blocks(side: Tree) -> int:
            letters = side.letters - batch
            size = self.facts.typical(letters) * self.dtype.size
            count = size // heuristics.WHOLE_TEMPORARY_BYTES
            return max(count, self.facts.run_time_rank(letters) > 1) * (side.cost > 0)

        inner = sum(x.cost * blocks(x) for x in (left, right) if x.letters <= set(self.summed))
        return inner + min(left.cost, right.cost) * min(blocks(left), blocks(right))

    def _is_exact_in_integers(self, node: Fold) -> bool:
        """Whether it is a short sum of bytes within a float product, which i32 can do exactly."""
        facts, summed = self.facts, node.summed
        floating = self.dtype.kind == "float" and len(self.factors) > 2
        short = not facts.run_time_rank(summed) and facts.typical(summed) <= EXACT_TERMS
        of_bytes = all(argument.dtype in (I8, U8) for argument in node.arguments)
        return floating and of_bytes and short and bool(summed)


def _bipartitions(groups: Sequence[Subset]) -> Iterator[tuple[Subset, Subset]]:
    """Every way to divide the groups between two sides."""
    first, *rest = groups
    whole = first.union(*rest)
    for size in reversed(range(len(rest))):
        for companions in combinations(rest, size):
            left = first.union(*companions)
            yield left, whole - left
