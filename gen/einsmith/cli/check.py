"""Say what an expression gives for some operand types, or why it is refused.

  einsmith check --rules scilab and 'i16[2,3]' 'u8[1,1]'     u16[2,3]
  einsmith check 'mk,kn->mn' 'f32[m,k]' 'f32[3,?]'           f32[m,?]
                                                             requires k == 3

An extent is a number, `?` if it is unknown, or a symbol's name. Each equality that cannot be
proved follows the result on a line of its own. A refusal is error:pattern, error:type,
error:shape or error:limit and the reason, with exit status 1.
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from einsmith import rules
from einsmith.errors import InputError
from einsmith.read.dtypes import find_dtype, unknown_dtype
from einsmith.rules.extents import MAX_BYTES, UNKNOWN, Extent, Place, Type
from einsmith.rules.infer import infer
from einsmith.rules.loops import INPUT_NAMES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = f"a rule file, or one of {', '.join(rules.STOCK)} (default: numpy)"
    parser.add_argument("--rules", default="numpy", metavar="R", help=text)
    parser.add_argument("expr", metavar="EXPR", help="a pattern, matmul, or the name of an op")
    parser.add_argument("types", nargs="+", metavar="TYPE", help="such as 'f32[2,3]' or 'i8[]'")


def run(options: argparse.Namespace) -> int:
    rule_set = rules.load(options.rules, Path())
    inputs = [read_type(text) for text in options.types]
    try:
        found = infer(rule_set, options.expr, inputs)
    except rules.RuleError as error:
        print(f"error:{error.status} {error}")
        return 1
    print(found.type)
    for left, right in found.constraints.items():
        print(f"requires {_shown(left, inputs)} == {_shown(right, inputs)}")
    return 0


def read_type(text: str) -> Type:
    match = re.fullmatch(r"([^\[\]]+)\[([^\[\]]*)\]\s*", text)
    if not match:
        raise InputError(f"{text!r} is not a type; write one as 'f32[2,3]', or a scalar as 'f32[]'")
    dtype = find_dtype(match[1])
    if dtype is None:
        raise InputError(f"{text!r}: {unknown_dtype(match[1])}")
    words = match[2].split(",") if match[2].strip() else []
    return Type(dtype, tuple(_extent(word.strip(), text) for word in words))


def _extent(word: str, text: str) -> Extent:
    if re.fullmatch(r"[0-9]+", word):
        # An extent past this is too large for any dtype, which is for the check to say.
        digits = word.lstrip("0") or "0"
        return int(digits) if len(digits) <= len(str(MAX_BYTES)) else MAX_BYTES + 1
    if word == UNKNOWN or word.isidentifier():
        return word
    raise InputError(f"{text!r}: the extent {word!r} is not a whole number, ? or a symbol's name")


def _shown(side: Place | int, inputs: Sequence[Type]) -> str:
    if isinstance(side, int):
        return str(side)
    given = inputs[side.input].shape[side.axis]
    return f"{INPUT_NAMES[side.input]}.shape[{side.axis}]" if given == UNKNOWN else str(given)
