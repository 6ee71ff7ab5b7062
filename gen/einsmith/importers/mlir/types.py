"""MLIR's types, numbers and affine maps."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from einsmith.importers.literals import rounded
from einsmith.importers.mlir.tokens import Token, Tokens, after, before, joined, split
from einsmith.importers.refusal import Refusal, require
from einsmith.model import dtypes
from einsmith.model.dtypes import BOOL, Dtype
from einsmith.read.data.npy import decoded
from einsmith.read.wording import printable

_INTEGERS = {x.name: x for x in dtypes.ALL if x.kind == "int"}
_DTYPES = {
    **_INTEGERS,
    **{f"s{name}": x for name, x in _INTEGERS.items()},
    **{f"u{name}": dtypes.BY_NAME[f"u{name[1:]}"] for name in _INTEGERS},
    **{x.name: x for x in dtypes.ALL if x.kind == "float"},
    "i1": BOOL,
    "complex<f32>": dtypes.C64,
    "complex<f64>": dtypes.C128,
}
_EXTENT = r"(?:\d{1,18}|\?)"
_STRIDES = rf"\[({_EXTENT}(?:,{_EXTENT})*|)\]"
_OFFSET = r"offset:(?:-?\d+|\?)"
# As they are spelt today, and as they were before MLIR 16.
_STRIDED = (rf"strided<{_STRIDES}(?:,{_OFFSET})?>", rf"{_OFFSET},strides:{_STRIDES}")
_IDENTITY = r"affine_map<(\([\w,]*\))->\1>"
# The attributes of MLIR's own that can be a memory space: an integer, a string and a dictionary.
_BUILTIN_SPACE = r'(?:\d+|0x[0-9A-Fa-f]+)(?::\w+)?|".*"|\{.*\}'
# A dialect's attribute could as well be a layout, so only its name or its place after a layout
# shows it to be a memory space.
_LONE_SPACE = rf"{_BUILTIN_SPACE}|#[\w.<]*(?:space|storage_class|descriptor_type)(?!_).*"
_SPACE_AFTER_LAYOUT = rf"{_BUILTIN_SPACE}|#\w+[.<].*"

Extents = tuple[int | None, ...]  # None is dynamic


@dataclass(frozen=True)
class Type:
    dtype: Dtype  # signed, where MLIR gives no sign
    container: str = ""  # tensor or memref, or empty for a scalar
    shape: Extents = ()
    strides: Extents | None = None

    def __str__(self) -> str:
        def listed(extents: Extents) -> list[str]:
            return ["?" if x is None else str(x) for x in extents]

        name = next(name for name, dtype in _DTYPES.items() if dtype is self.dtype)
        layout = "" if self.strides is None else f",strided<[{','.join(listed(self.strides))}]>"
        shaped = f"{self.container}<{'x'.join([*listed(self.shape), name])}{layout}>"
        return shaped if self.container else name


@dataclass(frozen=True)
class Affine:
    terms: Mapping[int, int]  # the factor of each loop, by its number
    offset: int = 0

    @property
    def loop(self) -> int | None:
        """The loop, if that is all that it is."""
        plain = list(self.terms.values()) == [1] and not self.offset
        return next(iter(self.terms)) if plain else None


def read_type(tokens: Tokens) -> Type:
    tokens = before(tokens, "{")  # an argument's attributes
    unsupported = f"the type {printable(joined(tokens))} is not supported"
    if len(tokens) != 2 or tokens[0].text not in ("tensor", "memref"):
        require(joined(tokens) in _DTYPES, unsupported)
        return Type(_DTYPES[joined(tokens)])
    first, *others = map(joined, split(tokens[1].items) or [[]])
    found = re.fullmatch(rf"((?:{_EXTENT}x)*)(.*)", first, re.DOTALL)
    assert found
    require(found[2] in _DTYPES and not (others and tokens[0].text == "tensor"), unsupported)
    shape, strides = _extents(found[1], "x"), _layout(others)
    require(strides is None or len(strides) == len(shape), unsupported)
    return Type(_DTYPES[found[2]], tokens[0].text, shape, strides)


def check_declared(subject: str, tokens: Tokens, found: Type) -> None:
    """Refuse a value whose type is not the one that the text gives it."""
    cause = f"{subject} is declared as {printable(joined(tokens))}, but is {found}"
    require(read_type(tokens) == found, cause)


def check_operands(written: Sequence[Tokens], types: Sequence[Type]) -> None:
    """Refuse operands whose types are not those that their operation's text gives them."""
    require(list(map(read_type, written)) == list(types), "its types are not its operands'")


def _layout(parts: Sequence[str]) -> Extents | None:
    """The strides of a memref, from what follows its elements' type; None if it is dense.

    A memory space changes nothing for the caller, who passes an address.
    """
    space = _SPACE_AFTER_LAYOUT if len(parts) > 1 else _LONE_SPACE
    has_space = parts and re.fullmatch(space, parts[-1])
    layout = ",".join(parts[:-1] if has_space else parts)
    if not layout or re.fullmatch(_IDENTITY, layout):
        return None
    for spelling in _STRIDED:
        if found := re.fullmatch(spelling, layout):
            return _extents(found[1], ",")
    raise Refusal(f"the layout or memory space {printable(','.join(parts))} is not supported")


def _extents(text: str, separator: str) -> Extents:
    return tuple(None if x == "?" else int(x) for x in text.split(separator) if x)


def with_sign(dtype: Dtype, signed: bool | None) -> Dtype:
    """The integer type of the same width. None, like any other type, changes nothing."""
    if signed is None or not dtype.is_integer:
        return dtype
    return dtypes.BY_NAME[f"{'i' if signed else 'u'}{8 * dtype.size}"]


def wrapped(value: int, dtype: Dtype) -> int:
    """The integer of `dtype` with the same low bits."""
    bits = 1 if dtype is BOOL else 8 * dtype.size
    least = -(1 << bits - 1) if dtype.kind == "int" else 0
    return (value - least) % (1 << bits) + least


def read_number(text: str, dtype: Dtype) -> int | float:
    """The value that a literal has in `dtype`. A float may be written as its bits."""
    require(dtype.kind != "complex", "complex constants are not supported")
    text = {"true": "1", "false": "0"}.get(text, text)
    try:
        if dtype.kind != "float":
            whole = int(text, 16 if "x" in text else 10)
            bits = 1 if dtype is BOOL else 8 * dtype.size
            if not -(1 << bits - 1) <= whole < 1 << bits:  # signed or unsigned
                raise OverflowError
            return wrapped(whole, dtype)
        if not text.startswith("0x"):
            return rounded(float(text), dtype)
        return decoded(int(text, 16).to_bytes(dtype.size, "little"), dtype)[0].real
    except (ValueError, OverflowError) as error:
        raise Refusal(f"{printable(text)} is no number of the type {dtype}") from error


def identity(reduction: str, dtype: Dtype) -> int | float:
    if reduction in ("add", "or") or (reduction, dtype) == ("max", BOOL):
        return 0
    if not dtype.is_integer:
        return 1 if dtype is BOOL else math.inf if reduction == "min" else -math.inf
    least = wrapped(1 << 8 * dtype.size - 1, dtype) if dtype.kind == "int" else 0
    return least if reduction == "max" else wrapped(least - 1, dtype)


def read_map(tokens: Tokens) -> tuple[int, tuple[Affine, ...]]:
    """An affine map's number of loops, and its results."""
    named = len(tokens) == 2 and tokens[0].text == "affine_map"
    require(named, f"expected an affine_map, not {printable(joined(tokens))}")
    left, right = before(tokens[1].items, "->"), after(tokens[1].items, "->")
    require([x.text for x in (*left, *right)] == ["(", "("], "maps with symbols are not supported")
    loops = {joined(x): number for number, x in enumerate(split(left[0].items))}
    return len(loops), tuple(_sum(part, loops) for part in split(right[0].items))


def _sum(tokens: Tokens, loops: Mapping[str, int]) -> Affine:
    products: list[list[Token]] = [[]]
    for token in tokens:
        if (
            token.text in ("+", "-")
            and products[-1]
            and products[-1][-1].text not in ("+", "-", "*")
        ):
            products.append([])
        products[-1].append(token)
    terms: dict[int, int] = {}
    offset = 0
    for part in products:
        product = _product(part, loops)
        offset += product.offset
        for loop, factor in product.terms.items():
            terms[loop] = terms.get(loop, 0) + factor
    return Affine({loop: factor for loop, factor in terms.items() if factor}, offset)


def _product(tokens: Tokens, loops: Mapping[str, int]) -> Affine:
    unsupported = f"the subscript {printable(' '.join(map(str, tokens)))} is not supported"
    total = Affine({}, (-1) ** sum(x.text == "-" for x in tokens))
    for part in split([x for x in tokens if x.text not in ("+", "-")], "*") or [[]]:
        require(len(part) == 1, unsupported)
        if part[0].text == "(":
            factor = _sum(part[0].items, loops)
        elif part[0].text in loops:
            factor = Affine({loops[part[0].text]: 1})
        else:
            require(re.fullmatch(r"\d{1,18}", part[0].text), unsupported)
            factor = Affine({}, int(part[0].text))
        require(not (total.terms and factor.terms), unsupported)
        varying, k = (total, factor.offset) if total.terms else (factor, total.offset)
        total = Affine({loop: k * x for loop, x in varying.terms.items()}, k * varying.offset)
        require(all(abs(x) < 2**63 for x in (total.offset, *total.terms.values())), unsupported)
    return total
