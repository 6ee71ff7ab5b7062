"""A rule set, and how it turns an op and its dtypes into Arithmetic."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from einsmith.model.arithmetic import COMPARISONS, OPS, REDUCTIONS, Arithmetic
from einsmith.model.dtypes import BOOL, I64, U64, Dtype
from einsmith.rules.clauses import EmptyRule, Lattice, Rule, Shapes, Values
from einsmith.rules.errors import DtypeError, RuleError, listed

PRODUCTS = ("einsum", "matmul")
EXPRESSIONS = (*PRODUCTS, *OPS)


@dataclass(frozen=True)
class RuleSet:
    name: str
    ops: tuple[str, ...]  # those of EXPRESSIONS that it defines
    dtypes: tuple[Dtype, ...]  # those that it knows
    lattices: Mapping[str, Lattice] = field(hash=False, repr=False)
    rules: tuple[Rule, ...] = field(repr=False)  # the first that applies decides
    empties: tuple[EmptyRule, ...] = field(repr=False)  # likewise
    shapes: Shapes
    values: Values
    sources: tuple[Path, ...]  # the files that it was read from

    def resolve(
        self,
        op: str,
        reduction: str,
        inputs: Sequence[Dtype],
        result: Dtype | None = None,
        contracts: bool = False,
    ) -> Arithmetic:
        """How to compute `reduction` of `op` of `inputs`, or else raise RuleError.

        `result` is an explicit result type, and `contracts` says that some index is summed.
        The op "einsum" is the same as "mul".
        """
        op = "mul" if op == "einsum" else op
        _check_form(op, reduction, len(inputs))
        try:
            if result is None:
                return self._inferred(op, reduction, inputs, contracts)
            return self._explicit(op, reduction, inputs, result, contracts)
        except DtypeError as error:
            what = op if len(inputs) > 1 else f"reduce = {reduction}"
            goal = f" to {result}" if result else ""
            raise DtypeError(error.reason, f"{what} cannot take {listed(inputs)}{goal}") from None

    def product_state(self, inputs: Sequence[Dtype]) -> Hashable:
        """All that a product's rules can tell of two or more `inputs`.

        Lists with the same state resolve alike, and still do after each gains the same dtype.
        """
        kinds = set(inputs)
        rules = [rule for rule in self.rules if {"einsum", "mul"} & set(rule.ops)]
        used = [name for rule in rules for name in (rule.promote, rule.through)]
        return (
            kinds.issubset(self.dtypes),
            inputs[0] if "none" in used and len(kinds) == 1 else None,
            *(rule.conditions(kinds) for rule in rules),
            *(lattice.bounds(kinds) for name, lattice in self.lattices.items() if name in used),
        )

    def with_empty(self, op: str, other: Dtype | None, side: str, scalar: bool) -> str:
        """One of EMPTY_OUTCOMES, for the empty matrix on `side` of `other` (None if empty too)."""
        for rule in self.empties:
            if op not in rule.ops:
                continue
            if other is None and rule.both:
                return rule.gives
            if other in rule.other and rule.side in (None, side) and rule.scalar in (None, scalar):
                return rule.gives
        return "usual"

    def _inferred(
        self, op: str, reduction: str, inputs: Sequence[Dtype], contracts: bool
    ) -> Arithmetic:
        sums_products = len(inputs) > 1 and op in ("mul", "matmul") and reduction == "add"
        if len(inputs) == 1:
            self._require_known(inputs)
            casts, value = tuple(inputs), inputs[0]
        elif op in COMPARISONS:
            casts, value = self._compared(op, inputs), BOOL
        else:
            name = "einsum" if op == "mul" and sums_products and contracts else op
            cast, value = self._promoted(name, inputs)
            casts = (cast,) * len(inputs)
        result = value
        if not sums_products and (contracts or reduction != "add"):
            result = self._promoted(reduction, [value])[1]
        accumulator = _accumulator(reduction, result, [value])
        if len(inputs) == 1 and result != value:
            casts = (result,)
        return self._arithmetic(op, casts, reduction, accumulator, result)

    def _explicit(
        self, op: str, reduction: str, inputs: Sequence[Dtype], result: Dtype, contracts: bool
    ) -> Arithmetic:
        accumulator = _accumulator(reduction, result, inputs)
        if op in COMPARISONS:
            casts = self._compared(op, inputs)
        elif reduction == "mean" and result.is_integer:
            casts = (accumulator,) * len(inputs)
        else:
            # To write down the type that the rules give changes nothing.
            try:
                inferred = self._inferred(op, reduction, inputs, contracts)
            except DtypeError:
                inferred = None
            if inferred and inferred.result == result and reduction != "mean":
                return inferred
            casts = (result,) * len(inputs)
        return self._arithmetic(op, casts, reduction, accumulator, result)

    def _compared(self, op: str, inputs: Sequence[Dtype]) -> tuple[Dtype, ...]:
        cast = self._promoted(op, inputs)[0]
        if {x.kind for x in inputs} == {"int", "uint"} and cast.kind == "float":
            return tuple(I64 if x.kind == "int" else U64 for x in inputs)
        return (cast, cast)

    def _promoted(self, op: str, inputs: Sequence[Dtype]) -> tuple[Dtype, Dtype]:
        """The type that `op` computes in, and the type that it gives."""
        self._require_known(inputs)
        rules = [rule for rule in self.rules if op in rule.ops]
        if not rules or op not in (*self.ops, "mean"):
            raise DtypeError(f"the {self.name} rules do not define {op}")
        rule = next((rule for rule in rules if all(rule.conditions(inputs))), None)
        if rule is None:
            raise DtypeError(f"the {self.name} rules have no such {op}")
        if rule.refuse is not None:
            raise DtypeError(rule.refuse)
        if rule.type:
            bounds = [rule.type]
        elif rule.promote == "none":
            if len(set(inputs)) > 1:
                raise DtypeError(f"the {self.name} rules do not promote")
            bounds = [inputs[0]]
        else:
            bounds = list(self.lattices[str(rule.promote)].bounds(inputs))
        results = [dtype for dtype in bounds if dtype in rule.to]
        casts = self.lattices[rule.through].bounds(inputs) if rule.through else results
        if not results or not casts:
            raise DtypeError(f"the {self.name} rules have no such {op}")
        return casts[0], results[0]

    def _require_known(self, inputs: Sequence[Dtype]) -> None:
        if not set(inputs).issubset(self.dtypes):
            raise DtypeError(f"the {self.name} rules have only {listed(self.dtypes)}")

    def _arithmetic(
        self, op: str, casts: tuple[Dtype, ...], reduction: str, accumulator: Dtype, result: Dtype
    ) -> Arithmetic:
        operation = "mul" if op == "matmul" or len(casts) == 1 else op
        operation = self._operation(operation, casts[0])
        reduction = self._operation(reduction, accumulator)
        return Arithmetic(casts, operation, reduction, accumulator, result)

    def _operation(self, op: str, dtype: Dtype) -> str:
        """The scalar operation behind an op or a reduction that works in `dtype`."""
        if op in ("and", "or") and dtype.is_inexact:
            raise DtypeError(f"{op} works on integers and bool; a bool result makes it logical")
        if op in ("sub", "div", "mean") and dtype == BOOL:
            raise DtypeError(f"{op} has no meaning in bool")
        if op == "div" and dtype.is_integer and self.values.divide_by_zero == "saturate":
            return "div_saturate"
        if op in ("min", "max") and dtype.kind == "float" and self.values.nan == "skip":
            return f"{op}_number"
        return op


def _check_form(op: str, reduction: str, count: int) -> None:
    if op not in EXPRESSIONS:
        raise RuleError(f"there is no op '{op}'", "pattern")
    if reduction not in REDUCTIONS:
        raise RuleError(f"there is no reduction '{reduction}'", "pattern")
    if op in (*COMPARISONS, "matmul") and count != 2:
        raise RuleError(f"{op} takes 2 operands, not {count}", "pattern")
    if count == 0 or (count == 1 and op not in ("mul", reduction)):
        hint = f'; to fold one operand, write reduce = "{op}"' if op in REDUCTIONS else ""
        raise RuleError(f"{op} takes 2 or more operands, not {count}{hint}", "pattern")


def _accumulator(reduction: str, result: Dtype, sources: Sequence[Dtype]) -> Dtype:
    if reduction == "mean" and result.is_integer:
        return U64 if all(x.kind == "uint" for x in sources) else I64
    return result.working
