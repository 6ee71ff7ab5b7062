"""All that a library's [dispatch] section can be asked to compute."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import BOOL, Dtype
from einsmith.read.library import Dispatch
from einsmith.rules import RuleSet
from einsmith.rules.tables import pair_outcomes, product_states


@dataclass(frozen=True)
class Need:
    """Some arithmetic, and the dtypes that its first input and its others may have."""

    # An op; "matmul" for a sum of products of one pair of dtypes; "einsum" for a pattern of any
    # length; "unary" for what has one input.
    expression: str
    arithmetic: Arithmetic  # with two casts
    dtypes: tuple[tuple[Dtype, ...], tuple[Dtype, ...]]
    sums: bool


def needs(rules: RuleSet, dispatch: Dispatch) -> Iterator[Need]:
    for op in dispatch.ops:
        if op == "einsum":
            yield from _patterns(rules, dispatch.dtypes)
            continue
        for (a, b), outcome in pair_outcomes(rules, op, dispatch.dtypes).items():
            if not isinstance(outcome, str):
                yield Need(op, outcome, ((a,), (b,)), op == "matmul")
        for dtype, side, scalar in product(dispatch.dtypes, ("left", "right"), (False, True)):
            if rules.with_empty(op, dtype, side, scalar) == "as_true":
                truth = Arithmetic((BOOL, BOOL), "mul", "add", BOOL, BOOL)
                yield Need("unary", truth, ((dtype,), ()), False)


def _patterns(rules: RuleSet, dtypes: tuple[Dtype, ...]) -> Iterator[Need]:
    states = product_states(rules, dtypes)
    members: list[set[Dtype]] = [set() for _ in states]  # the dtypes on any path to each state
    waiting = [0]
    while waiting:
        number = waiting.pop()
        for dtype, following in states[number].next.items():
            if not members[number] | {dtype} <= members[following]:
                members[following] |= members[number] | {dtype}
                waiting.append(following)
    for state, found in zip(states, members, strict=True):
        inputs = tuple(dtype for dtype in dtypes if dtype in found)
        for sums, outcome in enumerate(state.outcomes):
            if isinstance(outcome, str):
                continue
            if len(state.example) == 1:
                yield Need("unary", outcome, (inputs, ()), bool(sums))
            else:
                yield Need("einsum", outcome, (inputs, inputs), bool(sums))
    for a, b in product(dtypes, repeat=2):
        outcome = states[states[states[0].next[a]].next[b]].outcomes[1]
        if not isinstance(outcome, str):
            yield Need("matmul", outcome, ((a,), (b,)), True)
