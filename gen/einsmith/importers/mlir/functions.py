"""Follow the values through a function, and give each a place to be stored.

A memref is its own storage. A tensor takes over that of its `outs` where nothing needs that again,
so the result of a function of one operation accumulates into the argument.
"""

import re
from collections.abc import Sequence
from math import prod
from pathlib import Path

from einsmith.importers.mlir import structured
from einsmith.importers.mlir.bodies import Scalar, literal
from einsmith.importers.mlir.operations import Operation, block, listed_types
from einsmith.importers.mlir.statements import statement
from einsmith.importers.mlir.tokens import Tokens, after, before, flattened, joined, split
from einsmith.importers.mlir.types import (
    Type,
    check_declared,
    check_operands,
    read_number,
    read_type,
)
from einsmith.importers.mlir.values import Extent, Result, Statement, Storage, Value, copying
from einsmith.importers.refusal import Refusal, Refusals, require
from einsmith.model import dtypes
from einsmith.read.data.npy import decoded, npy_bytes
from einsmith.read.limits import MAX_STATEMENTS
from einsmith.read.wording import counted, printable

_BLANKS = ("tensor.empty", "memref.alloc", "memref.alloca")
_OTHERS = ("arith.constant", "tensor.dim", "memref.dim", "memref.dealloc", "func.return")


class _Unknown(Exception):
    """An operand comes from an operation that has been refused."""


def read_function(
    function: Operation, path: Path, label: str, refusals: Refusals
) -> list[Statement]:
    """`label` names the function in refusals."""
    arguments, operations = block(function.body or [])
    if not function.is_generic:
        arguments = split(next((x.items for x in function.tokens if x.text == "("), []))
    require(operations and operations[-1].name == "func.return", "it does not end with return")
    require(len(operations) <= MAX_STATEMENTS, f"it has over {MAX_STATEMENTS} operations")
    reader = _Reader(operations, _result_types(function))
    for tokens in arguments:
        reader.add_argument(tokens)
    for number, operation in enumerate(operations):
        with refusals.at(f"{path}:{operation.line}: {label}: {printable(operation.name)}"):
            reader.read(number, operation)
    return _needed(reader.statements)


def _result_types(function: Operation) -> Sequence[Tokens]:
    signature = function.attribute("function_type") or function.tokens
    return listed_types(before(before(after(signature, "->"), "attributes"), "{"))


def _needed(statements: Sequence[Statement]) -> list[Statement]:
    wanted, kept = set[Storage](), []
    for found in reversed(statements):
        storage = found.target.storage
        if storage.is_passed or storage in wanted:
            wanted.update(use.storage for use in found.reads)
            kept.append(found)
    return kept[::-1]


class _Reader:
    def __init__(self, operations: Sequence[Operation], result_types: Sequence[Tokens]) -> None:
        self.statements: list[Statement] = []
        self._values: dict[str, Value | Extent | None] = {}  # None after a refusal
        self._arguments: list[Value] = []
        self._result_types = result_types
        self._last_use = {
            x.text: number
            for number, found in enumerate(operations)
            for x in flattened(found.tokens)
        }
        # The values that are returned, or are the `outs` of one that is.
        self._returned = set(operations[-1].operands)
        for found in reversed(operations):
            if self._returned.intersection(found.results) and found.name in structured.NAMES:
                self._returned.update(found.operands[-1:])

    def add_argument(self, tokens: Tokens) -> None:
        name, declared = joined(before(tokens, ":")), after(tokens, ":")
        require(name.startswith("%"), "an argument has no name")
        if joined(declared) == "index":
            self._values[name] = Extent()
            return
        found = read_type(declared)
        self._arguments.append(Value(Storage(found, [Extent(n) for n in found.shape], name)))
        self._values[name] = self._arguments[-1]

    def read(self, number: int, operation: Operation) -> None:
        self._values |= dict.fromkeys(operation.results)
        known = operation.name in (*structured.NAMES, *_BLANKS, *_OTHERS)
        require(known, "this operation is not supported")
        try:
            found = self._result(number, operation)
        except _Unknown:
            return
        operation.check_attributes()
        self._values |= dict.fromkeys(operation.results[:1], found)

    def _result(self, number: int, operation: Operation) -> Value | Extent | None:
        if operation.name in structured.NAMES:
            return self._linalg(number, operation)
        if operation.name in _BLANKS:
            return self._blank(operation)
        if operation.name == "arith.constant":
            return _constant(operation)
        if operation.name.endswith(".dim"):
            return self._dim(operation.operands)
        if operation.name == "func.return":
            self._return(operation)
        return None

    def _linalg(self, number: int, operation: Operation) -> Value:
        names = structured.operand_names(operation)
        require(names, "it has no operands")
        operands, scalars = [self._value(name) for name in names], list[Value]()
        old = operands[-1]
        require(old.type.container, "its output is a scalar")

        def outer(name: str) -> Scalar:
            value = self._value(name)
            require(not value.type.container, f"{printable(name)} is no scalar")
            scalars.append(value)
            return Scalar("element", value.type.dtype, value=len(operands) + len(scalars) - 1)

        types = [value.type for value in operands]
        structured.check_written_types(operation, types)
        parts = structured.read_structured(operation, types, outer)
        is_memref, storage = old.type.container == "memref", old.storage
        spent = self._last_use[names[-1]] == number and old.is_writable
        if not is_memref and not (spent and self._returned.intersection(operation.results)):
            storage = Storage(old.type, storage.extents)
        found = statement(parts, operands, scalars, storage)
        is_number = found.value.op == "number" and not found.reduction
        if not is_number:
            self.statements.append(found)
        result = old if is_memref else Value(storage)
        result.splat = found.value.value if is_number else None
        return result

    def _blank(self, operation: Operation) -> Value:
        """Its elements are undefined, so they may as well be 0."""
        found, given = read_type(operation.result_type), list(map(self._extent, operation.operands))
        require(len(given) == found.shape.count(None), "it needs a size for each ? in its type")
        extents = [given.pop(0) if n is None else Extent(n) for n in found.shape]
        return Value(Storage(found, extents), splat=0)

    def _dim(self, operands: Sequence[str]) -> Extent:
        require(len(operands) == 2, "it needs two operands")
        extents, axis = self._value(operands[0]).storage.extents, self._extent(operands[1]).value
        if axis is None or axis >= len(extents):
            raise Refusal("its axis must be a constant, and one of its operand's")
        return extents[axis]

    def _return(self, operation: Operation) -> None:
        """Store what is returned, and what is left in the arguments that are memrefs."""
        names = operation.operands
        values, declared = list(map(self._value, names)), self._result_types
        count = len(values)
        cause = f"it returns {counted(count, 'value')}, but the function declares {len(declared)}"
        require(count == len(declared), cause)
        check_operands(operation.operand_types, [value.type for value in values])
        written = {found.target.storage for found in self.statements}
        for value in self._arguments:
            if value.splat is not None:
                self.statements.append(copying(value, value.storage))
        for place, value in enumerate(values):
            storage, name = value.storage, names[place]
            check_declared(printable(name), declared[place], value.type)
            if storage.argument and storage.type.container == "memref":
                storage.result = storage.result or Result(place, count, name)
                continue
            if storage.result or not (
                value.is_writable and (storage in written or value.splat is not None)
            ):
                storage = Storage(storage.type, storage.extents)
            if storage is not value.storage or value.splat is not None:
                self.statements.append(copying(value, storage))
            storage.result = Result(place, count, name)

    def _named(self, name: str) -> Value | Extent:
        require(name in self._values, f"nothing before gives {printable(name)} a value")
        found = self._values[name]
        if found is None:
            raise _Unknown
        return found

    def _value(self, name: str) -> Value:
        if not isinstance(found := self._named(name), Value):
            raise Refusal(f"{printable(name)} is an index, which is supported only as a size")
        return found

    def _extent(self, name: str) -> Extent:
        if not isinstance(found := self._named(name), Extent):
            raise Refusal(f"{printable(name)} is no index")
        return found


def _constant(operation: Operation) -> Value | Extent:
    text = joined(operation.literal)
    if joined(operation.result_type) == "index":
        require(re.fullmatch(r"\d{1,18}", text), f"the index {printable(text)} is no size")
        return Extent(int(text))
    if text.startswith("dense"):
        return _dense_constant(operation, read_type(operation.result_type))
    found = literal(operation)
    return Value(Storage(Type(found.dtype), []), found.value, is_writable=False)


def _dense_constant(operation: Operation, found: Type) -> Value:
    tokens = operation.literal
    shape = [n for n in found.shape if n is not None]
    dense = len(tokens) == 2 and tokens[0].text == "dense" and len(shape) == len(found.shape)
    require(dense and found.dtype.kind != "complex", "only dense real constants are supported")
    storage = Storage(found, [Extent(n) for n in shape])
    numbers: list[dtypes.Scalar]
    if packed := re.fullmatch(r'"0x((?:[0-9A-Fa-f]{2})*)"', joined(tokens[1].items)):
        content = bytes.fromhex(packed[1])
        whole = len(content) % found.dtype.size == 0 and found.dtype is not dtypes.BOOL
        require(whole, "its bytes are not supported for this type")
        numbers = list(decoded(content, found.dtype))
    else:
        text = "".join(x.text for x in flattened(tokens[1].items) if x.text != "[")
        numbers = [read_number(x, found.dtype) for x in text.split(",") if x]
        is_list = any(x.text == "[" for x in tokens[1].items)
        fits = not is_list or _has_shape(tokens[1].items, shape)
        require(fits, f"its elements are not of the shape {shape}")
    if len(numbers) == 1:
        return Value(storage, numbers[0].real, is_writable=False)
    require(len(numbers) == prod(shape), f"it has {len(numbers)} elements for the shape {shape}")
    storage.content = npy_bytes(shape, found.dtype, numbers)
    return Value(storage, is_writable=False)


def _has_shape(tokens: Tokens, shape: Sequence[int]) -> bool:
    """Whether they are lists within lists, of these lengths."""
    if not shape:
        return all(x.text != "[" for x in tokens)
    if [x.text for x in tokens] != ["["]:
        return False
    parts = split(tokens[0].items)
    return len(parts) == shape[0] and all(_has_shape(part, shape[1:]) for part in parts)
