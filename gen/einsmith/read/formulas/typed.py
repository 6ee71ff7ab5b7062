"""Turn syntax into the model's statements, in which every node has a dtype and one meaning."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from einsmith.model import formula
from einsmith.model.arithmetic import ARG_REDUCTIONS, COMPARISONS, Arithmetic
from einsmith.model.dtypes import BOOL, BY_NAME, F64, I32, I64, Dtype
from einsmith.model.formula import Element, Expression, Fold, Function, Literal, Statement
from einsmith.model.functions import FUNCTIONS, NUMBERS, ORDERED, REALS, Domain
from einsmith.read.formulas import syntax
from einsmith.read.formulas.implied import Letters
from einsmith.read.formulas.inference import argument_dtype, has_index, promoted, stored_dtypes
from einsmith.read.formulas.leaves import Leaves, as_lookup, literal
from einsmith.read.formulas.roles import Names
from einsmith.read.formulas.syntax import Apply, Assignment, FormulaError, Node, Number, Reduce, Use
from einsmith.rules import RuleError, RuleSet


@dataclass(frozen=True)
class _Scope:
    working: Dtype
    indices: Mapping[str, str]  # the model's name for each index that is bound here
    fallback: Dtype | None = None  # within a condition, for numbers that its operands' types lack

    @property
    def inexact(self) -> Dtype:
        """The type for a condition or an argmax that its operands' integers cannot serve."""
        return self.fallback or (self.working if self.working.is_inexact else F64)


@dataclass
class Typer:
    rules: RuleSet
    names: Names
    dtypes: Mapping[str, Dtype]
    letters: Letters

    def statement(self, source: Assignment) -> Statement:
        result = self.dtypes[source.target.name]
        left = _Scope(result.working, {x: x for x in syntax.given_indices(source)})
        if source.implied_by:
            return self._implied(source, left)
        terms = [self._term(term, left) for term in source.terms]
        at = source.terms[0].at
        if terms[1:]:
            value = self._fold(at, "add", terms, result.working)
        elif isinstance(terms[0], Fold) and _can_store(terms[0], left.working, source.accumulate):
            value = terms[0]
        else:
            value = self._fold(at, "mul", terms, result.working)
        how = value.arithmetic
        is_pattern = not terms[1:] and all(map(self._is_operand, value.arguments))
        if is_pattern or how.operation in COMPARISONS:
            op, reduction = (x.partition("_")[0] for x in (how.operation, how.reduction))
            resolved = self._fold(at, op, value.arguments, result, reduction, value.summed, True)
            value = replace(value, arithmetic=resolved.arithmetic)
        else:
            value = replace(value, arithmetic=replace(how, result=result))
        target = self._leaves(left).element(source.target)
        if len(set(target.indices)) < len(target.indices):
            target = as_lookup(target)
        return Statement(target, value, source.accumulate, loops=source.loops)

    def _implied(self, source: Assignment, left: _Scope) -> Statement:
        (term,), target = source.terms, self._leaves(left).element(source.target)
        others = tuple(x for x in syntax.free(term) if x not in left.indices)
        scope = replace(left, indices={x: x for x in (*left.indices, *others)})
        if source.implied_by == "require":
            holds = self._fold(term.at, "mul", [self._condition(term, scope)], BOOL, "min", others)
            return formula.Requirement(target, holds, loops=source.loops)
        value = self._fold(term.at, "mul", [self._expression(term, scope)], target.dtype)
        return formula.MatrixStatement(
            target, value, loops=source.loops, function=source.implied_by
        )

    def _condition(self, node: Node, scope: _Scope) -> Expression:
        """A bool, which is computed in the types of its own operands."""
        fallback = scope.inexact
        own = _holding_indices(self._own_type([node]), [node]) or fallback
        scope = replace(scope, working=BOOL if syntax.is_truth(node) else own, fallback=fallback)
        return self._converted(node.at, self._expression(node, scope), BOOL)

    def _leaves(self, scope: _Scope) -> Leaves:
        return Leaves(self.dtypes, scope.indices)

    def _is_operand(self, x: Expression) -> bool:
        return isinstance(x, Element) and self.names.roles[x.operand] in ("input", "output")

    def _term(self, node: Node, left: _Scope) -> Expression:
        """A term of the right side, summed over the indices that the left side lacks."""
        summed = tuple(x for x in syntax.free(node) if x not in left.indices)
        scope = replace(left, indices={x: x for x in (*left.indices, *summed)})
        if not summed:
            return self._expression(node, scope)
        body, negative = syntax.unsigned(node)
        total = self._reduced(body, scope, "add", summed)
        return self._function(node.at, "neg", [total], scope) if negative else total

    def _expression(self, node: Node, scope: _Scope) -> Expression:
        match node:
            case Use():
                return self._leaves(scope).element(node)
            case Number():
                return literal(node, scope.working)
            case syntax.Position():
                subscript = self._leaves(scope).subscript(node.subscript)
                return formula.Position(subscript, scope.working, node.is_delta)
            case Reduce(reduction="softmax"):
                if scope.working.kind not in REALS.kinds:
                    raise _outside(node.at, "softmax", REALS, scope.working)
                return self._expression(syntax.softmax_expanded(node), scope)
            case Reduce():
                return self._reduction(node, scope)
            case Apply() if syntax.is_conversion(node):
                own = self._own_type(node.arguments) or BY_NAME[node.op].working
                argument = self._expression(node.arguments[0], replace(scope, working=own))
                if argument.dtype == BY_NAME[node.op]:
                    return argument
                return self._fold(node.at, "mul", [argument], BY_NAME[node.op])
            case Apply() if syntax.is_function(node):
                return self._call(node, scope)
        return self._reduced(node, scope, "add", ())

    def _reduction(self, node: Reduce, scope: _Scope) -> Fold:
        inner = {x: self.letters.rename(x) if x in scope.indices else x for x in node.indices}
        scope = replace(scope, indices={**scope.indices, **inner})
        bound = self._leaves(scope).subscript
        ranges = tuple(formula.Bounds(inner[x], bound(a), bound(b)) for x, a, b in node.ranges)
        if node.reduction in ARG_REDUCTIONS:
            return self._chosen_index(node, scope, ranges)
        return self._reduced(node.body, scope, node.reduction, tuple(inner.values()), ranges)

    def _chosen_index(
        self, node: Reduce, scope: _Scope, ranges: tuple[formula.Bounds, ...]
    ) -> Fold:
        """An argmax or an argmin, converted to the statement's type."""
        own = _holding_indices(self._own_type([node.body]), [node.body]) or scope.working
        if own.kind == "complex":
            raise _outside(node.at, node.reduction, ORDERED, own)
        dtypes = [own] if own.is_inexact else [own, scope.inexact.part]
        own, (body,) = self._in_first_fitting([node.body], dtypes, scope)
        wide = scope.working.is_integer and scope.working.size == I64.size
        how = Arithmetic((own,), "mul", node.reduction, own, I64 if wide else I32)
        index = Fold(how, (scope.indices[node.indices[0]],), (body,), ranges)
        return self._fold(node.at, "mul", [index], scope.working)

    def _call(self, node: Apply, scope: _Scope) -> Expression:
        """Its value may have another dtype than the statement, as an operand may."""
        at, name = node.at, node.op
        if name == "where":
            sides = [self._expression(x, scope) for x in node.arguments[1:]]
            return self._function(
                at, name, [self._condition(node.arguments[0], scope), *sides], scope
            )
        dtype = argument_dtype(node, scope.working, self.dtypes, self.rules)
        scope = replace(scope, working=dtype)
        given = [self._expression(x, scope) for x in node.arguments]
        if name == "real":
            return self._converted(at, given[0], dtype.part)
        if name == "imag" or (name == "abs" and dtype.kind == "complex"):
            if dtype == BOOL:
                raise _outside(at, name, NUMBERS, dtype)
            part = self._function(at, "imag_part" if name == "imag" else "modulus", given, scope)
            return self._converted(at, part, dtype.part)
        if name == "pow" and dtype.kind == "float" and given[1] == Literal(2, dtype):
            return self._fold(at, "mul", given[:1] * 2, dtype)
        return self._function(at, name, given, scope)

    def _converted(self, at: int, x: Expression, dtype: Dtype) -> Expression:
        return x if x.dtype == dtype else self._fold(at, "mul", [x], dtype)

    def _reduced(
        self,
        node: Node,
        scope: _Scope,
        reduction: str,
        over: Sequence[str],
        ranges: tuple[formula.Bounds, ...] = (),
    ) -> Fold:
        """One Fold for the reduction and for the operation at the top of `node`."""
        result = scope.working
        if not isinstance(node, Apply) or syntax.is_function(node) or syntax.is_conversion(node):
            op, arguments = "mul", [self._expression(node, scope)]
        elif node.op in COMPARISONS:
            op, arguments = node.op, self._compared(node, scope)
            result = result if over else BOOL
        else:
            op = "add" if node.op == "+" else node.op
            arguments = [self._expression(x, scope) for x in node.arguments]
        found = dict.fromkeys(x for argument in arguments for x in formula.free_indices(argument))
        summed = tuple(over) if ranges else tuple(x for x in found if x in over)
        as_stored = op in COMPARISONS or (reduction == "mean" and result.is_integer)
        fold = self._fold(node.at, op, arguments, result, reduction, summed, as_stored)
        return replace(fold, ranges=ranges)

    def _compared(self, node: Apply, scope: _Scope) -> list[Expression]:
        """The sides of a comparison, which never narrow to the type of the statement."""
        sides, stored = node.arguments, self._own_type(node.arguments)
        own = _holding_indices(stored, sides) or scope.working
        if scope.working == BOOL:
            dtypes = [own, scope.fallback] if scope.fallback and not own.is_inexact else [own]
        else:
            met = promoted([stored or scope.working, scope.working], self.rules)
            dtypes = [_holding_indices(met, sides) or own]
            dtypes[:0] = [own] * all(isinstance(x, Use | Number | syntax.Position) for x in sides)
        return self._in_first_fitting(sides, dtypes, scope)[1]

    def _in_first_fitting(
        self, nodes: Sequence[Node], dtypes: Sequence[Dtype], scope: _Scope
    ) -> tuple[Dtype, list[Expression]]:
        """The nodes in the first of the dtypes that suits their numbers and functions."""
        for dtype in dtypes[:-1]:
            with suppress(FormulaError):
                return dtype, [self._expression(x, replace(scope, working=dtype)) for x in nodes]
        return dtypes[-1], [self._expression(x, replace(scope, working=dtypes[-1])) for x in nodes]

    def _own_type(self, nodes: Sequence[Node]) -> Dtype | None:
        """Where the operands in `nodes` meet, whatever the statement's type."""
        found = promoted(stored_dtypes(nodes, self.dtypes), self.rules)
        return found and found.working

    def _function(self, at: int, name: str, given: list[Expression], scope: _Scope) -> Expression:
        """A call, with its arguments converted to the type that it computes in."""
        function, dtype = FUNCTIONS[name], scope.working
        kinds = function.domain.kinds
        is_real = given[0].dtype.kind != "complex"
        if dtype.kind in function.identity_on or (name == "conj" and is_real):
            return given[0]
        if name == "neg" and dtype == BOOL:
            raise FormulaError(at, "a minus sign has no meaning in bool; ne is its exclusive or")
        if dtype.kind not in kinds:
            raise _outside(at, name, function.domain, dtype)
        return Function(name, tuple(self._converted(at, x, dtype) for x in given))

    def _fold(
        self,
        at: int,
        op: str,
        arguments: Sequence[Expression],
        result: Dtype,
        reduction: str = "add",
        summed: tuple[str, ...] = (),
        as_stored: bool = False,
    ) -> Fold:
        """With `as_stored`, the rules choose the casts, as for a pattern. Else all are `result`."""
        inputs = [x.dtype if as_stored else result for x in arguments]
        try:
            arithmetic = self.rules.resolve(op, reduction, inputs, result, bool(summed))
        except RuleError as error:
            raise FormulaError(at, str(error)) from None
        return Fold(arithmetic, summed, tuple(arguments))


def _outside(at: int, name: str, domain: Domain, dtype: Dtype) -> FormulaError:
    cause = f"{name} can only take {domain.noun}, not {dtype}"
    if domain == REALS and dtype.is_integer:
        cause += f", which it computes in here; convert, as in {dtype}({name}(f32(...)))"
    return FormulaError(at, cause)


def _can_store(fold: Fold, working: Dtype, accumulate: bool) -> bool:
    """Whether the statement needs no Fold around this one."""
    how = fold.arithmetic
    converts = how.result != working and how.operation not in COMPARISONS
    return not converts and (how.reduction in ("add", "mean") or not accumulate)


def _holding_indices(dtype: Dtype | None, nodes: Sequence[Node]) -> Dtype | None:
    """`dtype`, or i32 if an index among the nodes might not fit it."""
    is_narrow = dtype is None or (not dtype.is_inexact and dtype.size < I32.size)
    return I32 if is_narrow and has_index(nodes) else dtype
