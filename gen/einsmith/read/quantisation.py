"""Read a row's `scales`, `zero_points` and `rounding`."""

import math
import re
from collections.abc import Mapping, Sequence

from einsmith.errors import InputError
from einsmith.model.dtypes import I8, I16, I32, U8, Dtype
from einsmith.model.formula import Element
from einsmith.model.ranges import limits
from einsmith.quantise.grids import f32
from einsmith.quantise.operands import Parameter, Quantisation
from einsmith.read.data.files import DataFiles
from einsmith.read.entry import Entry
from einsmith.read.formulas import syntax
from einsmith.read.keys import SYMMETRIES
from einsmith.read.meaning import Meaning
from einsmith.read.shapes import uses_by_operand
from einsmith.read.wording import shown

ROUNDINGS = ("tflite", "onnx")
QUANTISED = (I8, U8, I16, I32)
MOST_VALUES = 1 << 20  # of one scale or zero point


def is_quantised(fields: Mapping[str, Entry]) -> bool:
    return "scales" in fields or "zero_points" in fields


def read_quantisation(
    fields: Mapping[str, Entry], meaning: Meaning, files: DataFiles
) -> Quantisation | None:
    rounding = fields["rounding"].choice("rounding", ROUNDINGS) if "rounding" in fields else None
    if not is_quantised(fields):
        return None
    uses = uses_by_operand(meaning.formula)
    values = {x.name: x for x in meaning.operands}
    nodes = (x for s in meaning.written for x in syntax.walk(s.target, *s.terms))
    indexing = {x.name for node in nodes for x in syntax.index_operands(node)}
    if any(x.dtype.kind == "complex" for x in meaning.operands):
        fields["types"].error("a quantised row holds real numbers, so no dtype may be complex")
    found: dict[str, dict[str, Parameter]] = {"scales": {}, "zero_points": {}}
    for key, example in (("scales", "x = 0.05"), ("zero_points", "x = -128")):
        for name, entry in (fields[key].by_operand(uses, example) if key in fields else {}).items():
            operand = values[name]
            if operand.dtype not in QUANTISED:
                entry.error(
                    f"{name} is {operand.dtype}, but {key} go with i8, u8, i16 or i32; "
                    f"make it one of those, or take it out of {key}"
                )
            elif name in indexing:
                entry.error(f"{name} is an index operand, so it cannot be under {key}; remove it")
            elif any(x in fields and _names(fields[x], name) for x in ("structure", *SYMMETRIES)):
                entry.error(f"{name} is quantised, so it cannot have a structure or be symmetric")
            elif parameter := _parameter(entry, uses[name], operand.dtype, meaning, files):
                found[key][name] = parameter
                if key == "scales" and parameter.values is None and rounding != "onnx":
                    entry.error(
                        "TFLite's multipliers are worked out at build time, so a scale that is "
                        'given at run time needs rounding = "onnx"'
                    )
    return Quantisation(found["scales"], found["zero_points"], rounding or ROUNDINGS[0])


def _names(entry: Entry, name: str) -> bool:
    return name in entry.children() or any(item.value == name for item in entry.items())


def _parameter(
    entry: Entry, uses: Sequence[Element], dtype: Dtype, meaning: Meaning, files: DataFiles
) -> Parameter | None:
    name, what = entry.key, f"{entry.path[-2]}.{entry.key}"
    by_index = {
        meaning.renamed.get(x, x): axis
        for use in reversed(uses)
        for axis, subscript in enumerate(use.subscripts)
        if (x := subscript.plain)
    }
    axes: tuple[int, ...] = ()
    if isinstance(entry.value, dict):
        if len(entry.value) != 1:
            entry.error(f'{what} needs one key: an index, or several as in "g,o"')
            return None
        [(indices, entry)] = entry.children().items()
        for index in map(str.strip, indices.split(",")):
            if index not in by_index:
                known = f"; it has {', '.join(by_index)}" if by_index else ""
                entry.error(f"{what}: no axis of {name} has the plain index {shown(index)}{known}")
                return None
            axes += (by_index[index],)
    if entry.value == "?":
        return Parameter(axes)
    if isinstance(entry.value, list | str) and not axes:
        advice = ""
        if isinstance(entry.value, str) and re.fullmatch(r"[-+.0-9eE]+", entry.value):
            advice = "; write the number without quotes"
        elif by_index:
            advice = f"; for more, name the axis, as in {{ {next(iter(by_index))} = {entry} }}"
        entry.error(f'{what} must be a number or "?"{advice}')
        return None
    try:
        check = _scale if what.startswith("scales") else _zero_point
        if not isinstance(entry.value, list | str):
            return Parameter(axes, check(entry.value, dtype))
        return Parameter(axes, tuple(check(x, dtype) for x in _numbers(entry.value, files)))
    except (InputError, ValueError) as error:
        entry.error(f"{what}: {error}")
        return None


def _numbers(value: str | Sequence[object], files: DataFiles) -> Sequence[object]:
    if isinstance(value, str):
        if not (value.strip() and value.isprintable()):
            raise ValueError(f"{shown(value)} is not the path of a file")
        stored = files.stored(value)
        if (count := math.prod(stored.shape)) > MOST_VALUES:
            raise ValueError(f"{count:,} numbers are over the limit of {MOST_VALUES:,}")
        listed = dict(zip(stored.positions, stored.values, strict=True))
        value = [listed.get(position, 0) for position in range(count)]
    if not value:
        raise ValueError("it holds no number")
    return value


def _scale(number: object, _: Dtype) -> float:
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise ValueError(f"{shown(number)} is not a number")
    if not 0 < number < 2**128 or not 0 < f32(number) < math.inf:
        raise ValueError(f"a scale is a positive number that f32 holds, and {number} is not")
    return f32(number)


def _zero_point(number: object, dtype: Dtype) -> int:
    least, most = limits(dtype)
    if isinstance(number, bool) or not isinstance(number, int | float) or number % 1:
        raise ValueError(f"{shown(number)} is not an integer")
    if not least <= number <= most:
        raise ValueError(f"{number} is outside {dtype}, which runs from {least} to {most}")
    return int(number)
