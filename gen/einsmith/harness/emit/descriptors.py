"""Kernel descriptors: the tables of operands, formula and cases that the test reference interprets.

See templates/test/descriptor.m4 and vectors.h.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from math import prod

from einsmith.emit.calls import Argument, Call, call
from einsmith.harness.cases import Case
from einsmith.harness.fitting import fits
from einsmith.harness.graph import Graph, Letters, Node, drops_zeros, masked_letters, old_value
from einsmith.harness.layout import Slot, size_slots
from einsmith.harness.solves import matrix_temporaries, result_of
from einsmith.model.dtypes import I64, Dtype, Scalar
from einsmith.model.formula import (
    Access,
    Bounds,
    Division,
    Element,
    Fold,
    MatrixStatement,
    Requirement,
    Statement,
    Subscript,
)
from einsmith.model.functions import LINEAR
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Known, Operand
from einsmith.read.data.npy import encoded

_NONE = -1
_WORDS_A_LINE = 32


class Descriptors:
    """Writes the descriptors of one C file, in which each constant is defined only once."""

    def __init__(self) -> None:
        self._names: dict[tuple[Known, Dtype], str] = {}

    def of(self, number: int, kernel: Kernel, cases: Sequence[Case]) -> list[Call]:
        formula = _Formula(kernel)
        calls = [x for operand in kernel.operands for x in self.known(operand)]
        operands = [self._operand(formula, x) for x in kernel.operands]
        tables = {
            "OPERANDS": operands,
            "NODES": formula.nodes,
            "STATEMENTS": formula.statements,
            "INDEX_CHECKS": formula.checks,
            "MATRIX_RESULTS": formula.results,
            "CASES": [call("CASE", x.work, x.effort, x.sizes) for x in cases],
        }
        for table, rows in tables.items():
            calls += [call(table, number), *rows, call("END_TABLE")] if rows else []
        made = kernel.formula.matrix_statements
        implied = {x for s in made for x in (*s.axes, *s.target.indices[len(s.batch) :])}
        implied -= set(kernel.size_arguments)
        names = ["" if x in implied else x for x in formula.slots if isinstance(x, str)]
        names += [f"{x.name}.{stride.index}" for x, stride in kernel.stride_arguments]
        facts = (kernel.threads, kernel.is_dense, drops_zeros(kernel), len(formula.letters))
        scratch = (kernel.may_borrow, kernel.needs_scratch, kernel.options.reproducible)
        counts = (len(formula.checks), len(formula.results))
        return [*calls, call("KERNEL", number, kernel.name, *facts, names, *scratch, *counts)]

    def _operand(self, formula: "_Formula", operand: Operand) -> Call:
        strides = [_NONE] * len(operand.axes)
        for stride in operand.strides:
            slot = (operand.name, stride.axis) if stride.elements is None else stride.elements
            strides[stride.axis] = formula.slots.index(slot)
        is_output = operand.role == "output"
        updated, guards = old_value(formula.kernel, operand.name) if is_output else (False, ())
        extents = [formula.slots.index(x) for x in operand.axes]
        shape = (len(extents), extents, strides, operand.symmetry or "general")
        fill = [] if operand.fill is None else packed(operand.fill, operand.dtype)
        version = formula.versions.get(operand.name, _NONE)
        state = (self.name(operand), fill, version, updated, [formula.operands[x] for x in guards])
        fit = formula.fits[operand.name]
        uses = (fit.is_argument, fit.read, fit.is_required, formula.bits(fit.summed))
        fitting = call("FIT_OF", fit.demand, *uses)
        return call("OPERAND", operand.name, operand.dtype, operand.role, *shape, *state, fitting)

    def name(self, operand: Operand) -> str:
        """The C name of the operand's constant or structure, or "" if it has neither."""
        return self._names[operand.known, operand.dtype] if operand.known else ""

    def known(self, operand: Operand) -> Iterator[Call]:
        """The definition of the operand's constant or structure, unless the file already has it."""
        known, dtype = operand.known, operand.dtype
        if not known or (known, dtype) in self._names:
            return
        name = self._names[known, dtype] = f"known{len(self._names)}"
        count, size, read = len(known.positions), prod(known.shape), b""
        values: Sequence[Scalar] = known.values  # type: ignore[assignment]
        if operand.role != "constant":
            bits = "".join("01"[x is None] for x in reversed(known.values))
            read = int(bits or "0", 2).to_bytes(count // 8 + 1, "little")
            values = [x or 0 for x in known.values]
        is_dense = count > 0 and known.positions[-1] == count - 1 == size - 1
        arrays = {
            f"{name}_positions": () if is_dense else (*known.positions, size),
            f"{name}_values": _words(encoded(values, dtype)),
            f"{name}_read": _words(read),
        }
        for array, words in arrays.items():
            if words:
                yield call("WORDS", array)
                for first in range(0, len(words), _WORDS_A_LINE):
                    line = ",".join(map(hex, words[first : first + _WORDS_A_LINE]))
                    yield call("SOME_WORDS", Call(line))
                yield call("END_TABLE")
        whole = not dtype.is_inexact or all(x.real % 1 == 0 == x.imag % 1 for x in values)
        defined = (array if words else "" for array, words in arrays.items())
        yield call("KNOWN", name, count, whole, *defined)


def _words(data: bytes) -> Sequence[int]:
    count = -(-len(data) // 8)
    return struct.unpack(f"<{count}Q", data.ljust(8 * count, b"\0"))


def packed(value: Scalar, dtype: Dtype) -> list[Call]:
    return [Call(hex(x)) for x in _words(encoded([value], dtype))]


class _Formula:
    """A kernel's nodes and statements, which refer to everything by number."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.slots, self.graph = kernel, size_slots(kernel), Graph(kernel)
        self.letters = {x: number for number, x in enumerate(kernel.formula.indices)}
        self.operands = {x.name: number for number, x in enumerate(kernel.operands)}
        self.fits = fits(kernel)
        self.versions: dict[str, int] = {}
        self.nodes: list[Call] = []
        self.statements: list[Call] = []
        self.checks: list[Call] = []
        self.results: list[Call] = []
        self._fixed: Letters = frozenset()  # by the loops around the statement at hand
        self._ranges: dict[str, Call] = {}  # of the reductions around the node at hand, by letter
        self._bounded_by: dict[str, tuple[str, ...]] = {}  # the letters in the bounds of those
        self._masked = masked_letters(kernel)
        self._before: dict[str, int] = {}  # the versions as the outermost loop began
        for number, statement in enumerate(kernel.formula.statements):
            self._add_statement(number, statement)

    def bits(self, letters: Iterable[str]) -> Call:
        return Call(hex(sum(1 << self.letters[x] for x in letters)))

    def _numbers(self, letters: Iterable[str]) -> list[int]:
        return [self.letters[x] for x in dict.fromkeys(letters) if x not in self._fixed]

    def _add_statement(self, number: int, statement: Statement) -> None:
        statements, name = self.kernel.formula.statements, statement.target.operand
        self._fixed = frozenset(loop.letter for loop in statement.loops)
        outermost = statement.loops[:1]
        if outermost and not (number and statements[number - 1].loops[:1] == outermost):
            self._before = dict(self.versions)
            together = (x for x in enumerate(statements) if x[1].loops[:1] == outermost)
            self.versions |= {s.target.operand: n for n, s in together}

        target = self.graph.node(statement.target)
        value = self.graph.value(statement)
        around = target.letters | value.letters
        ends = [self._add(x, around) for x in (target, value)]
        loops = self._numbers(statement.target.indices)
        purpose, details = "assignment", []
        if statement.loops:
            fors = [
                call("FOR_OF", self.letters[x.letter], x.number, x.reverse) for x in statement.loops
            ]
            versions = (self.versions[name], self._before.get(name, _NONE))
            details.append(call("IN_FORS", len(fors), fors, *versions))
        else:
            self._add_result(number, statement)
            self.versions[name] = number
        if isinstance(statement, Requirement):
            purpose = "requirement"
        elif isinstance(statement, MatrixStatement):
            purpose, axes = "matrix_function", self._numbers(statement.axes)
            details.append(call("OF_MATRIX", statement.function, *axes, len(statement.batch)))
        head = (statement.accumulate, len(loops), loops, purpose)
        self.statements.append(call("STATEMENT", *ends, *head, details))

    def _add_result(self, number: int, statement: Statement) -> None:
        statements = self.kernel.formula.statements
        operand = self.kernel.by_name[statement.target.operand]
        found = result_of(statement, matrix_temporaries(statements))
        if not found or operand.role != "output":
            return
        if operand.symmetry and (found.sides or found.made.function != "inv_spd"):
            return  # half of it is a mirror image
        sides, as_passed = _NONE, False
        if isinstance(found.sides, Fold):
            factor, *others = found.sides.arguments
            is_input = isinstance(factor, Element) and factor.operand not in self.versions
            as_passed = is_input and not others and not found.sides.summed
            checks = len(self.checks)
            sides = self._add(self.graph.node(found.sides), frozenset())
            del self.checks[checks:]  # the statement has the same
        apart = (x for x in statement.target.indices if x not in found.axes)
        loops = self._numbers((*found.batch, *apart))
        how = (sides, found.negated, as_passed, *self._numbers(found.axes), found.transposed)
        made = statements.index(found.made)
        self.results.append(
            call("MATRIX_RESULT", number, made, *how, len(found.batch), len(loops), loops)
        )

    def _add(self, node: Node, around: Letters) -> int:
        """Append the node and return its number. `around` has the letters of enclosing loops."""
        outer_ranges = dict(self._ranges)
        nest = [self._range(x) for x in node.nest]
        arguments = [self._add(x, node.letters | node.summed) for x in node.arguments]
        self._ranges = outer_ranges
        letters = node.letters - self._fixed if node.arguments else node.letters
        reused = bool(node.arguments) and letters < around - self._fixed and not _holds_old(node)
        head = (node.kind, node.dtype, self.bits(letters), reused, len(arguments), arguments)
        return self._append(*head, self._details(node, call("NEST_OF", len(nest), nest)))

    def _append(self, *fields: Argument) -> int:
        self.nodes.append(call("NODE", *fields))
        return len(self.nodes) - 1

    def _range(self, over: str | Bounds) -> Call:
        if isinstance(over, str):
            return call("RANGE_OF", self.letters[over], _NONE, _NONE)
        ends = [self._check(x, over.letter, is_bound=True) for x in (over.start, over.stop)]
        self._bounded_by[over.letter] = (*over.start.indices, *over.stop.indices)
        self._ranges[over.letter] = call("RANGE_OF", self.letters[over.letter], *ends)
        return self._ranges[over.letter]

    def _check(self, subscript: Subscript, extent: Slot, is_bound: bool = False) -> int:
        """Add a check, wherever the ranges of its letters reach. Return the subscript's node."""

        def with_outer(letter: str) -> Iterator[str]:
            for other in self._bounded_by[letter] if letter in self._ranges else ():
                yield from with_outer(other)
            yield letter

        node = self._subscript("position", subscript)
        letters = dict.fromkeys(y for x in subscript.indices for y in with_outer(x))
        nest = [self._ranges.get(x) or self._range(x) for x in letters]
        place = self.slots.index(extent)
        around = self._ranges.keys() - letters.keys()  # any of which may be empty
        is_optional = bool(around or self._masked & (letters.keys() - self._ranges.keys()))
        self.checks.append(
            call(
                "INDEX_CHECK", node, place, is_bound, is_optional, call("NEST_OF", len(nest), nest)
            )
        )
        return node

    def _subscript(self, kind: str, subscript: Subscript, divisor: int = 0) -> int:
        details = self._of_subscript(subscript, divisor)
        return self._append(kind, I64, self.bits(set(subscript.indices)), False, 0, [], details)

    def _of_subscript(self, subscript: Subscript, divisor: int = 0) -> Call:
        terms = list(self._terms(0, subscript))
        return call("OF_SUBSCRIPT", divisor, len(terms), terms)

    def _details(self, node: Node, nest: Call) -> Call:
        if node.element:
            return self._of_element(node.element)
        if node.subscript:
            return self._of_subscript(node.subscript)
        match node.kind:
            case "literal":
                return call("OF_LITERAL", packed(node.literal, node.dtype))
            case "call":
                return call("OF_CALL", node.operation, node.operation in LINEAR, node.roundings)
            case "average":
                return call("OF_AVERAGE", self.bits(node.span))
            case "arg_extreme":
                return call("OF_ARG_EXTREME", node.reduction, nest)
            case "fold":
                sums = (node.reduction, self.bits(node.summed), self.bits(node.span))
                lengths = list(map(self.bits, node.lengths))
                bound = (node.loose, node.unsettles, node.roundings, len(lengths), lengths)
                return call("OF_FOLD", node.operation, *sums, *bound, nest)
        return Call("")

    def _of_element(self, element: Element) -> Call:
        operand, terms = self.kernel.by_name[element.operand], list[Call]()
        for axis, subscript in enumerate(element.subscripts):
            if isinstance(element, Access):
                terms.append(
                    call("SUBSCRIPT_TERM", axis, self.letters[element.indices[axis]], _NONE, 1)
                )
                continue
            terms += self._terms(axis, subscript)
            if subscript.index_operands:
                self._check(subscript, operand.axes[axis])
        how = (self.versions.get(operand.name, _NONE), isinstance(element, Access), operand.parity)
        return call("OF_ELEMENT", self.operands[operand.name], *how, len(terms), terms)

    def _terms(self, axis: int, subscript: Subscript) -> Iterator[Call]:
        yield call("SUBSCRIPT_TERM", axis, _NONE, _NONE, subscript.offset)
        for x, times in subscript.terms:
            letter, node = _NONE, _NONE
            if isinstance(x, str):
                letter = self.letters[x]
            elif isinstance(x, Division):
                kind = "remainder" if x.remainder else "quotient"
                node = self._subscript(kind, x.dividend, x.divisor)
            else:
                node = self._add(self.graph.node(x), frozenset())
            yield call("SUBSCRIPT_TERM", axis, letter, node, times)


def _holds_old(node: Node) -> bool:
    return node.kind == "old" or any(map(_holds_old, node.arguments))
