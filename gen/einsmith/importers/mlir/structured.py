"""A linalg operation as its generic form has it: a map for each operand, and a body."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from einsmith.importers.mlir.bodies import Scalar, binary, cast, is_supported, scalar
from einsmith.importers.mlir.operations import Operation, block, listed_types
from einsmith.importers.mlir.tokens import after, before, joined, split
from einsmith.importers.mlir.types import (
    Affine,
    Type,
    check_declared,
    check_operands,
    read_map,
    read_type,
)
from einsmith.importers.refusal import Refusal, require
from einsmith.model.dtypes import BOOL
from einsmith.read.wording import printable

_CONTRACTIONS = {
    "matmul": "mk,kn,mn",
    "matmul_unsigned": "mk,kn,mn",
    "matmul_transpose_a": "km,kn,mn",
    "matmul_transpose_b": "mk,nk,mn",
    "quantized_matmul": "mk,kn,,,mn",
    "batch_matmul": "bmk,bkn,bmn",
    "batch_matmul_transpose_a": "bkm,bkn,bmn",
    "batch_matmul_transpose_b": "bmk,bnk,bmn",
    "quantized_batch_matmul": "bmk,bkn,,,bmn",
    "batch_reduce_matmul": "bmk,bkn,mn",
    "matvec": "mk,k,m",
    "vecmat": "k,kn,n",
    "batch_matvec": "bmk,bk,bm",
    "batch_vecmat": "bk,bkn,bn",
    "dot": "k,k,",
    "mmt4d": "mkMK,nkNK,mnMN",
    "batch_mmt4d": "bmkMK,bnkNK,bmnMN",
    "contract": ",,",  # which always has indexing_maps
}
_ELEMENTWISE = ("add", "sub", "mul", "div", "min", "max")
NAMES = {
    f"linalg.{name}"
    for name in (*_CONTRACTIONS, *_ELEMENTWISE, "generic", "fill", "copy", "transpose")
}
_ITERATOR = r'(?:"|#linalg\.iterator_type<)(?:parallel|reduction|window)[">]'

Map = tuple[Affine, ...]


@dataclass(frozen=True)
class Structured:
    maps: Sequence[Map]  # for each input, and then for the output
    body: Scalar


def operand_names(operation: Operation) -> list[str]:
    """The inputs, and then the one output."""
    if operation.is_generic:
        for name in ("operandSegmentSizes", "operand_segment_sizes"):
            counts = joined(before(operation.attribute(name) or [], ":"))
            require(
                not counts or counts.endswith((",1>", ",1]>", "<1>")), "it must have one output"
            )
        return operation.operands
    inputs, outputs = (split(before(operation.clause(word), ":")) for word in ("ins", "outs"))
    require(len(outputs) == 1, f"it must have one output, not {len(outputs)}")
    return [joined(name) for name in (*inputs, *outputs)]


def check_written_types(operation: Operation, types: Sequence[Type]) -> None:
    """Those in its text must be its operands' own, and a result's must be the output's."""
    if operation.is_generic:
        written = operation.operand_types
    else:
        written = [x for word in ("ins", "outs") for x in split(after(operation.clause(word), ":"))]
    check_operands(written, types)
    for result in listed_types(after(operation.tokens, "->")):
        check_declared("its result", result, types[-1])


def read_structured(
    operation: Operation, types: Sequence[Type], outer: Callable[[str], Scalar]
) -> Structured:
    """`outer` gives the scalars that a body takes from its function."""
    name = operation.name.removeprefix("linalg.")
    elements = [Scalar("element", x.dtype, value=place) for place, x in enumerate(types)]
    if name == "generic":
        maps, body = _given_maps(operation), _body(operation, elements, outer)
        _check_iterators(operation, maps)
    elif name in _CONTRACTIONS:
        letters = _CONTRACTIONS[name].split(",")
        require(len(letters) == len(types), f"it must have {len(letters) - 1} inputs")
        given = operation.attribute("indexing_maps") is not None or name == "contract"
        maps = _given_maps(operation) if given else _maps(letters)
        body = _contraction(elements, _is_signed(operation))
    else:
        count = 2 if name in _ELEMENTWISE else 1
        require(len(types) == count + 1, f"it must have {count} inputs")
        maps, body = _elementwise(name, operation, types, elements)
    if name != "generic" and operation.is_generic and operation.body:
        body = _body(operation, elements, outer)  # this syntax spells out what the name implies
    ranks = [len(x.shape) for x in types]
    require([len(x) for x in maps] == ranks, "its maps do not fit its operands' ranks")
    require(body.dtype is types[-1].dtype, f"it yields {body.dtype} for {types[-1].dtype}")
    return Structured(maps, body)


def _maps(terms: Sequence[str]) -> list[Map]:
    loops = list(dict.fromkeys("".join(terms)))
    return [tuple(Affine({loops.index(x): 1}) for x in term) for term in terms]


def _given_maps(operation: Operation) -> list[Map]:
    listed = operation.attribute("indexing_maps") or []
    require(len(listed) == 1 and listed[0].items, "it lacks its indexing_maps")
    found = [read_map(tokens) for tokens in split(listed[0].items)]
    require(len({count for count, _ in found}) == 1, "its maps differ in their number of loops")
    used = {loop for _, results in found for x in results for loop in x.terms}
    require(len(used) == found[0][0], "one of its loops is in no map, so nothing gives its size")
    return [results for _, results in found]


def _check_iterators(operation: Operation, maps: Sequence[Map]) -> None:
    listed = operation.attribute("iterator_types") or []
    require(len(listed) == 1, "it lacks its iterator_types")
    kinds = [joined(tokens) for tokens in split(listed[0].items)]
    for kind in kinds:
        require(
            re.fullmatch(_ITERATOR, kind), f"the iterator type {printable(kind)} is not supported"
        )
    loops = {loop for results in maps for x in results for loop in x.terms}
    require(len(kinds) == len(loops), f"it has {len(loops)} loops, but {len(kinds)} iterator_types")
    for loop in loops.difference(*(x.terms for x in maps[-1])):
        require("reduction" in kinds[loop], f"its output lacks loop {loop}, which is no reduction")


def _is_signed(operation: Operation) -> bool:
    named = joined(operation.attribute("cast") or [])
    known = ("", "#linalg.type_fn<cast_signed>", "#linalg.type_fn<cast_unsigned>")
    require(named in known, f"the cast {printable(named)} is not supported")
    return "unsigned" not in named + operation.name


def _contraction(elements: Sequence[Scalar], signed: bool) -> Scalar:
    *inputs, out = elements
    a, b, *zero_points = (cast(x, out.dtype, signed) for x in inputs)
    if zero_points:
        a, b = binary("sub", a, zero_points[0]), binary("sub", b, zero_points[1])
    return binary("or" if out.dtype is BOOL else "add", out, binary("mul", a, b))


def _elementwise(
    name: str, operation: Operation, types: Sequence[Type], elements: Sequence[Scalar]
) -> tuple[list[Map], Scalar]:
    whole = tuple(Affine({loop: 1}) for loop in range(len(types[-1].shape)))
    if name in _ELEMENTWISE:
        op = "or" if name == "add" and types[0].dtype is BOOL else name
        signed = None if name in ("add", "sub", "mul") else True
        return [whole] * 3, binary(op, elements[0], elements[1], signed)
    body = cast(elements[0], types[1].dtype, _is_signed(operation))
    if name != "transpose":
        return [() if name == "fill" else whole, whole], body
    order = [
        x.text
        for group in operation.attribute("permutation") or []
        for x in group.items
        if x.kind == "number"
    ]
    require(sorted(order) == sorted(map(str, range(len(whole)))), "its permutation is unsound")
    return [whole, tuple(whole[int(axis)] for axis in order)], body


def _body(
    operation: Operation, elements: Sequence[Scalar], outer: Callable[[str], Scalar]
) -> Scalar:
    arguments, inner = block(operation.body or [])
    dtypes = [read_type(after(tokens, ":")).dtype for tokens in arguments]
    require(
        dtypes == [x.dtype for x in elements], "its body's arguments are not its operands' types"
    )
    known = {tokens[0].text: x for tokens, x in zip(arguments, elements, strict=True)}
    require(inner and inner[-1].name == "linalg.yield", "its body does not end with linalg.yield")

    def value_of(name: str) -> Scalar:
        return known[name] if name in known else outer(name)

    causes, unknown = [], set[str]()
    for step in inner[:-1]:
        try:
            if unknown.intersection(step.operands) and is_supported(step.name):
                unknown.update(step.results)
            else:
                known |= dict.fromkeys(step.results, scalar(step, value_of))
        except Refusal as refusal:
            causes.append(f"{printable(step.name)} on line {step.line}: {refusal}")
            unknown.update(step.results)
    require(not causes, "; ".join(causes))
    inner[-1].check_attributes()
    require(len(inner[-1].operands) == 1, "its body must yield one value")
    found = value_of(inner[-1].operands[0])
    for written in inner[-1].operand_types:
        check_declared("what it yields", written, Type(found.dtype))
    return found
