"""The run-time API's catalogue: its general kernels, and the tables that dispatch to them.

`needs` lists the arithmetic that a table's [dispatch] section allows, and `Catalogue` finds the
kernels for it. Kernels exist only for the dtypes that are computed in, and dtypes with the same
bit patterns share one; the C converts other operands a block at a time. The table's own rows are
found first, through the search tree of `_row_tree`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from einsmith.api import forms
from einsmith.api.forms import Form
from einsmith.model.arithmetic import COMPARISONS, OPERATIONS, OPS, Arithmetic
from einsmith.model.dtypes import ALL, BF16, BOOL, F16, F32, F64, I32, U8, U32, Dtype
from einsmith.model.formula import Access
from einsmith.model.kernel import Kernel
from einsmith.plan.ir.kpack import FITS_A_PAIR
from einsmith.plan.machine.machine import same_bits, unsigned
from einsmith.read.library import Dispatch, Library
from einsmith.rules import RuleSet
from einsmith.rules.tables import pair_outcomes, product_states

COMMON = (F32, F64)  # worth a kernel of every form
# The forms that the other dtypes get. The C expresses the remaining forms through these.
GENERAL = (forms.MATMUL, forms.ROW_DOTS, forms.COLUMN_DOTS, forms.ROW_SUMS, forms.COLUMN_SUMS)
# By working type, the dtypes that a product reads as they are stored.
MIXED = {F32: (F16, BF16, F32), F64: (F32, F64), I32: FITS_A_PAIR, U32: FITS_A_PAIR}

SIGNLESS = ("mul", "add", "sub", "and", "or", "eq", "ne")
SYMMETRIC = ("mul", "add", "eq", "ne")
MIRRORED = {"gt": "lt", "ge": "le"}
OTHER_SIDE = {forms.SCALAR_LEFT: forms.SCALAR_RIGHT, forms.SCALAR_RIGHT: forms.SCALAR_LEFT}
ON_BOOL = {"mul": "and", "min": "and", "add": "or", "max": "or"}

Variants = tuple[Kernel | None, Kernel]  # one that overwrites, and one that accumulates

# In the order of ES_OP_*: what an expression can name, then what only the rules can choose.
EXPRESSION_CODES = (*OPS, "matmul", "einsum")
OPERATION_CODES = (*EXPRESSION_CODES, *OPERATIONS[len(OPS) :])
MOST_LOOPS = 60

Key = tuple[int, ...]


@dataclass
class Catalogue:
    """The kernels that only the run-time API calls. Every table is keyed as the C looks it up."""

    kernels: dict[str, tuple[Kernel, Form]] = field(default_factory=dict)
    moves: dict[tuple[Dtype, Form], Kernel] = field(default_factory=dict)
    loads: dict[tuple[Dtype, Dtype], Kernel] = field(default_factory=dict)  # stored, cast
    stores: dict[tuple[Dtype, Dtype], Kernel] = field(default_factory=dict)  # computed, result
    # By operation, working types and form: the kernel, and whether it takes the inputs swapped.
    maps: dict[tuple[str, Dtype, Dtype, Form], tuple[Kernel, bool]] = field(default_factory=dict)
    sums: dict[tuple[Form, Dtype], Variants] = field(default_factory=dict)
    mixed: dict[tuple[Form, Dtype, Dtype, Dtype], Variants] = field(default_factory=dict)
    row_tree: list[Node] = field(default_factory=list)  # its nodes, breadth first
    packs_groups: bool = True  # whether it has the grouped GEMM driver, which small code does not

    def add(self, need: Need) -> None:
        arithmetic = need.arithmetic
        left, right = (cast.working for cast in arithmetic.casts)
        value = BOOL if arithmetic.operation in COMPARISONS else left
        for cast, stored in zip(arithmetic.casts, need.dtypes, strict=True):
            for dtype in stored:
                self._add_load(dtype, cast)
        self._add_store(value, arithmetic.result)
        for dtype in (*need.dtypes[0], *need.dtypes[1], left, right, value, arithmetic.result):
            self.add_moves(dtype)
        if need.expression != "unary":
            self._add_maps(arithmetic.operation, left, right)
        if need.sums and need.expression != "matmul":
            self._add_sums(forms.SUMS, left)
        if need.sums and need.expression != "unary":
            self._add_sums((*forms.PRODUCTS, *[forms.CONTRACTION] * self.packs_groups), left)
        if need.expression == "matmul":
            self._add_mixed(need.dtypes[0][0], need.dtypes[1][0], arithmetic.casts[0])

    def _kernel(
        self, form: Form, name: str, inputs: tuple[Dtype, ...], how: Arithmetic, add: bool = False
    ) -> Kernel:
        if name not in self.kernels:
            self.kernels[name] = form.kernel(name, inputs, how, add), form
        return self.kernels[name][0]

    def add_moves(self, dtype: Dtype) -> None:
        if (dtype, forms.COPY) in self.moves:
            return
        bits = dtype if dtype.kind == "complex" else unsigned(dtype.size)
        how = Arithmetic((bits,), "mul", "add", bits, bits)
        for form in forms.MOVES:
            self.moves[dtype, form] = self._kernel(form, f"{form.name}_{bits}", (bits,), how)

    def _conversion(self, source: Dtype, cast: Dtype, result: Dtype) -> Kernel:
        narrows = result == BOOL or (result.is_integer and result.size < source.size)
        source = U8 if source == BOOL else _signless(source) if narrows else source
        cast, result = _signless(cast), _signless(result)
        name = f"convert_{source}_{cast}" + (f"_{result}" if result != cast else "")
        how = Arithmetic((cast,), "mul", "add", cast.working, result)
        return self._kernel(forms.CONVERT, name, (source,), how)

    def _add_load(self, dtype: Dtype, cast: Dtype) -> None:
        by_way_of = cast.working if dtype == cast or dtype.size == 1 else cast
        if (dtype, cast) not in self.loads and not same_bits(dtype, by_way_of):
            self.loads[dtype, cast] = self._conversion(dtype, by_way_of, cast.working)

    def _add_store(self, value: Dtype, result: Dtype) -> None:
        if not same_bits(value, result):
            self.stores[value, result] = self._conversion(value, result.working, result)

    def _add_maps(self, operation: str, left: Dtype, right: Dtype) -> None:
        key = operation, left, right
        if (*key, forms.MAP) in self.maps:
            return
        swapped = operation in MIRRORED
        if swapped:
            operation, left, right = MIRRORED[operation], right, left
        if left == BOOL:
            operation, left, right = ON_BOOL.get(operation, operation), U8, U8
        if left == right and operation in SIGNLESS:
            left = right = _signless(left)
        result = BOOL if operation in COMPARISONS else left
        how = Arithmetic((left, right), operation, "add", result, result)
        name = f"{operation}_{left}" + (f"_{right}" if left != right else "")
        self.maps[*key, forms.MAP] = self._kernel(forms.MAP, name, (left, right), how), swapped
        if left in COMMON or (left.is_integer and operation in ("mul", "add", "sub")):
            for form in (forms.SCALAR_LEFT, forms.SCALAR_RIGHT):
                used = forms.SCALAR_RIGHT if operation in SYMMETRIC else form
                kernel = self._kernel(used, f"{name}_{used.name}", (left, right), how)
                asked = OTHER_SIDE[form] if swapped else form
                self.maps[*key, asked] = kernel, swapped != (used != form)

    def _variants(self, form: Form, inputs: tuple[Dtype, ...], work: Dtype) -> Variants:
        plain = set(inputs) == {work}
        name = "_".join(map(str, [form.name, *(() if plain else inputs), work]))
        how = Arithmetic((work,) * len(inputs), "mul", "add", work, work)
        overwrites = form == forms.MATMUL or (plain and work in COMMON)
        return (
            self._kernel(form, name, inputs, how) if overwrites else None,
            self._kernel(form, f"{name}_accumulate", inputs, how, add=True),
        )

    def _add_sums(self, wanted: tuple[Form, ...], work: Dtype) -> None:
        bits = _signless(work)
        for form in wanted:
            if (form, work) not in self.sums and (work in COMMON or form in GENERAL):
                self.sums[form, work] = self._variants(form, (bits,) * len(form.inputs), bits)

    def _add_mixed(self, a: Dtype, b: Dtype, cast: Dtype) -> None:
        work = cast.working
        if a == b == work or not all(
            x in MIXED.get(work, ()) and cast in (x, work) for x in (a, b)
        ):
            return
        if work.kind == "float" and a != b and work not in (a, b):
            return
        self.mixed[forms.MATMUL, a, b, work] = self._variants(forms.MATMUL, (a, b), work)
        if a != work:  # to convert just the vector costs little
            self.mixed[forms.MATVEC, a, b, work] = self._variants(forms.MATVEC, (a, b), work)


def catalogue(library: Library) -> Catalogue:
    """Empty for a library without [dispatch]."""
    found = Catalogue(packs_groups=not library.options.small)
    if library.dispatch:
        found.add_moves(BOOL)  # for results that the rules give without reading the inputs
        for need in needs(library.rules, library.dispatch):
            found.add(need)
        found.row_tree = _row_tree(library.kernels, library.dispatch.dtypes)
    return found


def _signless(dtype: Dtype) -> Dtype:
    """Integers of both signs share a kernel wherever their bits come out the same."""
    return unsigned(dtype.size) if dtype.is_integer else dtype


@dataclass(frozen=True)
class Need:
    """An operation that the API must serve, with the dtypes that its inputs may have."""

    # An op; "matmul" for a sum of products of one pair of dtypes; "einsum" for a pattern of any
    # length; "unary" for what has one input.
    expression: str
    arithmetic: Arithmetic  # with two casts
    dtypes: tuple[tuple[Dtype, ...], tuple[Dtype, ...]]  # of the first input, and of the others
    sums: bool  # whether it has a reduction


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


@dataclass(frozen=True)
class Node:
    """A node of the search tree of rows. templates/runtime/rows.c computes the same keys."""

    key: Key
    children: tuple[Node, ...] = ()
    kernel: Kernel | None = None  # of a leaf


def _row_tree(kernels: Iterable[Kernel], dtypes: Sequence[Dtype]) -> list[Node]:
    """The nodes of the search tree, breadth first, so that a node's children are adjacent.

    Its levels branch on the pattern, on which sizes are fixed, and on the sizes. Of equal rows,
    the first is kept.
    """
    patterns: dict[Key, dict[Key, dict[Key, Kernel]]] = {}
    for kernel in kernels:
        if kernel.is_dense and _is_reachable(kernel, dtypes):
            indices = kernel.formula.indices
            sizes = [kernel.sizes[x] for x in indices]
            follows = tuple(indices.index(s.follows) if s.follows else -1 for s in sizes)
            group = patterns.setdefault(_pattern_key(kernel), {}).setdefault(follows, {})
            group.setdefault(tuple(size.offset for size in sizes), kernel)

    def groups(found: dict[Key, dict[Key, Kernel]]) -> tuple[Node, ...]:
        return tuple(
            Node(key, tuple(Node(sizes, kernel=found[key][sizes]) for sizes in sorted(found[key])))
            for key in sorted(found, key=lambda key: (len(set(key) - {-1}), -key.count(-1)))
        )

    nodes = [Node((), tuple(Node(key, groups(patterns[key])) for key in sorted(patterns)))]
    for node in nodes:  # grows as it goes
        nodes.extend(node.children)
    return nodes


def _is_reachable(kernel: Kernel, dtypes: Sequence[Dtype]) -> bool:
    """Whether some expression can mean what the kernel computes."""
    arithmetic = kernel.contraction.arithmetic
    return (
        set(kernel.contraction.dtypes) <= set(dtypes)
        and arithmetic.reduction == "add"
        and (arithmetic.operation == "mul" or not kernel.contraction.summed)
        and not kernel.contraction.accumulate
        and len(kernel.formula.indices) <= MOST_LOOPS
    )


def _pattern_key(kernel: Kernel) -> Key:
    formula, how = kernel.contraction, kernel.contraction.arithmetic

    def operand(access: Access) -> int:
        key = 16 + ALL.index(access.dtype)
        for index in access.indices:
            key = key * 64 + formula.indices.index(index)
        return key

    first, last, accumulator = map(ALL.index, (how.casts[0], how.casts[-1], how.accumulator))
    operation = OPERATION_CODES.index(how.operation)
    return (
        len(formula.inputs) << 24 | operation << 12 | first << 8 | last << 4 | accumulator,
        operand(formula.target),
        *map(operand, formula.inputs),
    )
