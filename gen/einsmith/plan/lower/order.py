"""The order in which the factors of a product are contracted, two at a time."""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, takewhile
from typing import NamedTuple

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import I8, I32, U8, Dtype
from einsmith.model.formula import Access, Expression, Fold, free_indices
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.sparsity import Triangle, is_vast, own_count, pattern, points
from einsmith.plan.lower.trees import canonical, names_in
from einsmith.plan.machine import heuristics

EXACT_TERMS = 1 << 15  # products of two bytes whose sum an i32 holds


class Tree(NamedTuple):
    cost: float
    node: Expression
    cast: Dtype  # by way of which it is read
    letters: frozenset[str]  # that are free
    share: int  # 0 if it may be sparse, and else 1


@dataclass(frozen=True)
class Product:
    factors: Sequence[tuple[Expression, Dtype]]  # each with its cast
    summed: Sequence[str]
    dtype: Dtype
    facts: Facts
    triangle: Triangle = None
    known: Collection[Hashable] = ()  # the keys of what an earlier product computes
    overwritten: str = ""  # an operand that the statement writes

    def orders(self) -> list[Tree]:
        """The cheapest, and those near it that differ in their last contraction."""
        greeds = [self._shrinkage, _own_cost][
            : 1 + (len(self.factors) > heuristics.EXHAUSTIVE_FACTORS)
        ]
        return min(map(self._orders, greeds), key=lambda trees: trees[0].cost)

    def _orders(self, greed: Callable[[Tree, Tree, Tree], tuple[float, float]]) -> list[Tree]:
        """Of many factors, the pairs that `greed` puts first are joined until few are left."""
        everything = frozenset(range(len(self.factors)))
        letters = [set(free_indices(node)) for node, _ in self.factors]

        def inner(group: frozenset[int]) -> set[str]:
            """The letters that are summed by the time that these factors are one."""
            others = (letters[index] for index in everything - group)
            own = set().union(*(letters[index] for index in group)).difference(*others)
            return set(self.summed) if group == everything else own.intersection(self.summed)

        best = {frozenset([i]): self._leaf(i, inner(frozenset([i]))) for i in sorted(everything)}
        pending = {group: inner(group) & set(free_indices(t.node)) for group, t in best.items()}

        def joined(left: frozenset[int], right: frozenset[int]) -> Tree:
            done = (inner(side) - pending.get(side, set()) for side in (left, right))
            return self._joined(best[left], best[right], inner(left | right).difference(*done))

        if len(everything) == 1:
            return [best[everything]]
        groups = list(best)
        pairs: dict[tuple[frozenset[int], frozenset[int]], Tree] = {}
        while len(groups) > (
            heuristics.EXHAUSTIVE_FACTORS
            if len(everything) <= heuristics.EXHAUSTIVE_FACTORS
            else heuristics.EXHAUSTIVE_FACTORS - 3
        ):
            pairs = {pair: pairs.get(pair) or joined(*pair) for pair in combinations(groups, 2)}
            linked = [(a, b) for a, b in pairs if best[a].letters & best[b].letters]
            a, b = min(linked or pairs, key=lambda p: greed(pairs[p], best[p[0]], best[p[1]]))
            best[a | b] = pairs[a, b]
            groups = [group for group in groups if group not in (a, b)] + [a | b]
        options: list[Tree] = []
        for size in range(2, len(groups) + 1):
            slack = heuristics.RIVAL_ORDER_FACTOR if size == len(groups) else 1
            for chosen in combinations(groups, size):
                options, least = [], math.inf
                floors = ((self._floor(best[a], best[b]), a, b) for a, b in _splits(chosen))
                for floor, left, right in sorted(floors, key=lambda split: split[0]):
                    if floor > slack * least:
                        break
                    options.append(joined(left, right))
                    least = min(least, options[-1].cost)
                options.sort(key=lambda tree: tree.cost)
                best[frozenset().union(*chosen)] = options[0]
        return [
            tree for tree in options if tree.cost <= heuristics.RIVAL_ORDER_FACTOR * options[0].cost
        ]

    def _floor(self, left: Tree, right: Tree) -> float:
        """The least that joining them can cost, which is much quicker to find."""
        if self.known:
            return 0
        work = self.facts.typical(left.letters | right.letters) * left.share * right.share
        return left.cost + right.cost + work / (4 if self.triangle else 1)

    def _tree(self, cost: float, node: Expression, cast: Dtype) -> Tree:
        letters, found = free_indices(node), pattern(node, self.facts)
        operand = self.facts.operands[node.operand] if isinstance(node, Access) else None
        share = 0 if found or (operand and operand.known and is_vast(operand.known)) else 1
        return Tree(cost, node, cast, frozenset(letters), share)

    def _shrinkage(self, tree: Tree, left: Tree, right: Tree) -> tuple[float, float]:
        size = self.facts.typical
        growth = size(tree.letters) - size(left.letters) - size(right.letters)
        return growth, _own_cost(tree, left, right)[0]

    def _leaf(self, index: int, own: set[str]) -> Tree:
        """A factor, summed over the letters that only it has if that saves much."""
        (node, cast), size = self.factors[index], self.facts.typical
        others = {x for other, _ in self.factors for x in free_indices(other)}
        saving = min(size(own), size(others - set(free_indices(node))))
        alone = (
            len(self.factors) != 2
            or saving >= heuristics.PRESUM_SAVING
            or self.overwritten in names_in(node)
        )
        if not (own and alone):
            return self._tree(0, node, cast)
        how = Arithmetic((cast,), "mul", "add", self.dtype, self.dtype)
        summed = Fold(how, tuple(x for x in self.summed if x in own), (node,))
        return self._tree(size(free_indices(node)), summed, self.dtype)

    def _joined(self, left: Tree, right: Tree, summed: set[str]) -> Tree:
        facts, sides = self.facts, (left, right)
        how = Arithmetic((left.cast, right.cast), "mul", "add", self.dtype, self.dtype)
        node = Fold(how, tuple(x for x in self.summed if x in summed), (left.node, right.node))
        if self._is_exact_in_integers(node):
            node = replace(node, arithmetic=Arithmetic((I32, I32), "mul", "add", I32, I32))
        if self.known and canonical(node, facts.sizes)[0] in self.known:
            return self._tree(0, node, self.dtype)
        free, counted = free_indices(node), own_count(node, facts, self.triangle)
        cost = left.cost + right.cost + max(counted)
        for side in (tree.node for tree in sides if isinstance(tree.node, Fold)):
            letters = free_indices(side)
            if summed or len(letters) < len(free):  # else it stays in registers
                whole = (
                    facts.typical(letters) <= heuristics.FOLLOWED_PATTERN_ENTRIES
                )  # in blocks, its zeros are stored
                stored = points(pattern(side, facts) if whole else None, letters, None, facts)
                cost += (
                    heuristics.TEMPORARY_MADDS
                    * stored
                    * heuristics.UNBOUNDED_TEMPORARY_FACTOR ** facts.growth(letters)
                )
        return self._tree(
            cost + self._idle(node, left) * max(counted) + self._repeated(left, right),
            node,
            self.dtype,
        )

    def _idle(self, node: Fold, left: Tree) -> float:
        """A share of the lanes that the ends of its rows would leave empty, to settle ties."""
        if len(self.factors) > heuristics.IDLE_LANE_FACTORS or not (axes := self.facts.axes(node)):
            return 0
        row = takewhile(lambda x: (x in left.letters) == (axes[-1] in left.letters), reversed(axes))
        length = max(1, self.facts.typical(row))
        return (
            heuristics.IDLE_LANE_WEIGHT
            * (-length % max(1, heuristics.TYPICAL_VECTOR_BYTES // self.dtype.size))
            / length
        )

    def _repeated(self, left: Tree, right: Tree) -> float:
        """The work that is done again for each block, where a temporary cannot be held whole.

        Blocks go along a letter of the output, so that is the lot of a large temporary that has
        none, and of one of two that meet.
        """
        batch = (left.letters & right.letters).difference(self.summed)

        def blocks(side: Tree) -> int:
            letters = side.letters - batch
            whole = (
                self.facts.typical(letters) * self.dtype.size // heuristics.WHOLE_TEMPORARY_BYTES
            )
            return max(whole, self.facts.growth(letters) > 1) * (side.cost > 0)

        inner = sum(x.cost * blocks(x) for x in (left, right) if x.letters <= set(self.summed))
        return inner + min(left.cost, right.cost) * min(blocks(left), blocks(right))

    def _is_exact_in_integers(self, node: Fold) -> bool:
        """Whether it sums bytes, beside other factors that make the whole product a float."""
        floating = self.dtype.kind == "float" and len(self.factors) > 2
        short = (
            not self.facts.growth(node.summed) and self.facts.typical(node.summed) <= EXACT_TERMS
        )
        narrow = all(argument.dtype in (I8, U8) for argument in node.arguments)
        return floating and narrow and short and bool(node.summed)


def _own_cost(tree: Tree, left: Tree, right: Tree) -> tuple[float, float]:
    return tree.cost - left.cost - right.cost, len(tree.letters)


def _splits(groups: Sequence[frozenset[int]]) -> Iterator[tuple[frozenset[int], frozenset[int]]]:
    """Every way to make two sides of them."""
    first, *rest = groups
    whole = first.union(*rest)
    for size in reversed(range(len(rest))):
        for companions in combinations(rest, size):
            left = first.union(*companions)
            yield left, whole - left
