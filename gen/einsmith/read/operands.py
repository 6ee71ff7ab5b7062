"""Read the keys that go by operand name, and give a row's operands all that those say."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from einsmith.errors import InputError
from einsmith.model.dtypes import F32
from einsmith.model.formula import Element, Formula, Lookup
from einsmith.model.operand import Known, Operand
from einsmith.read import reach
from einsmith.read.data.files import DataFiles, misfit
from einsmith.read.data.inline import inline_known, is_inline
from einsmith.read.data.values import exact
from einsmith.read.entry import Entry
from einsmith.read.even_odd import with_parity
from einsmith.read.quantisation import is_quantised
from einsmith.read.shapes import Shaper, subscripts_by_axis, uses_by_operand
from einsmith.read.strides import read_strides
from einsmith.read.symmetry import listed_operands, mirrored_operands, with_symmetry

_EXAMPLES = {
    "constants": 'a = "a.mtx"',
    "structure": 'a = "a.mtx"',
    "strides": "a = { i = 32 }",
    "fill": "x = 0",
}


def described(
    operands: Sequence[Operand],
    formula: Formula,
    fields: Mapping[str, Entry],
    shaper: Shaper,
    files: DataFiles,
) -> tuple[Operand, ...]:
    """The operands, which have their axes, with their values, strides, symmetry and fill."""
    uses = uses_by_operand(formula)
    given = {x: fields[x].by_operand(uses, y) if x in fields else {} for x, y in _EXAMPLES.items()}
    mirrored = mirrored_operands(fields, uses)
    split = listed_operands(fields.get("even_odd"), uses, "B")
    found = []
    for operand in operands:
        name = operand.name
        if (
            name not in uses
        ):  # the temporary of a require or a matrix function, which no key can name
            found.append(operand)
            continue
        if entry := given["constants"].get(name):
            operand = replace(operand, role="constant", known=_known(entry, operand, shaper, files))
        if entry := given["structure"].get(name):
            operand = replace(operand, known=_known(entry, operand, shaper, files))
        if entry := given["strides"].get(name):
            operand = replace(
                operand, strides=read_strides(entry, operand, uses[name], shaper.named)
            )
        if entry := mirrored.get(name):
            operand = with_symmetry(entry, operand, shaper)
        if entry := split.get(name):
            operand = with_parity(entry, operand, formula, is_quantised(fields))
        meant = (
            replace(operand, dtype=F32)
            if is_quantised(fields) and operand.dtype.is_integer
            else operand
        )
        fill = _filled(given["fill"].get(name), meant, uses[name], formula, shaper).fill
        found.append(replace(operand, fill=fill))
    return tuple(found)


def _known(entry: Entry, operand: Operand, shaper: Shaper, files: DataFiles) -> Known | None:
    name, key = operand.name, entry.path[-2]
    path, shape = entry.value, tuple(shaper.extent(x).offset for x in operand.axes)
    varying = [leader for x in operand.axes if (leader := shaper.extent(x).follows)]
    if operand.role in ("output", "temporary"):
        entry.error(f"{name} is written, so it cannot be under {key}; remove it")
    elif key == "structure" and operand.role != "input":
        entry.error(f"{name} is a {operand.role}, so it cannot be under {key}; remove it")
    elif varying:
        entry.error(
            f"{name} is under {key}, so its shape is fixed; give {varying[0]} one number in sizes"
        )
    elif is_inline(entry):
        known = inline_known(entry, operand.dtype, key == "structure")
        if known and (cause := misfit(known.shape, shape, "values")):
            entry.error(f"{key}.{name}: {cause}")
        elif known:
            return replace(known, shape=shape)
    elif not (isinstance(path, str) and path.strip() and path.isprintable()):
        entry.expected("the path of a Matrix Market or .npy file, or lists of numbers")
    else:
        try:
            return files.known(path, shape, operand.dtype, key == "structure")
        except InputError as error:
            entry.error(f"{key}.{name}: {error}")
    return None


def _larger_shape(name: str, reads: Sequence[Element], axes: Sequence[int], shaper: Shaper) -> str:
    """The other remedy for subscripts that leave these axes, if some shape holds them all."""
    by_axis = subscripts_by_axis(reads)
    extents = [reach.holding_extent(by_axis[axis], shaper.sizes) for axis in axes]
    if None in extents:
        return ""
    needs = " and ".join(f"{x} on axis {axis}" for axis, x in zip(axes, extents, strict=True))
    # `shapes` takes numbers and names, but no sums.
    link = next((x for x in extents if x and x.follows and x.offset), None)
    how = f', by a new name that sizes links to "{link}"' if link else ""
    return f", or give {name} an extent of {needs} in shapes{how}"


def _filled(
    entry: Entry | None, operand: Operand, uses: Sequence[Element], formula: Formula, shaper: Shaper
) -> Operand:
    name, fill = operand.name, None
    if entry:
        value = entry.value
        if isinstance(value, str) and value.strip().lower() in ("inf", "+inf", "-inf", "nan"):
            value = float(value)
        try:
            if isinstance(value, int | float):
                fill = exact(value, operand.dtype)
            else:
                entry.error(f'the fill of {name} must be a number, "inf" or "-inf", not {entry}')
        except ValueError as error:
            entry.error(f"the fill of {name}: {error}")
    if not any(isinstance(x, Lookup) for x in uses) or not list(shaper.leaving(uses, operand.axes)):
        return operand
    reads = [x for x in formula.reads if x.operand == name]
    if not entry and (axes := list(shaper.leaving(reads, operand.axes))):
        shaper.entry.error(
            f"a subscript can leave axis {axes[0]} of {name}, whose extent is "
            f"{shaper.extent(operand.axes[axes[0]])}; say what lies outside, as in "
            f"fill = {{ {name} = 0 }}{_larger_shape(name, reads, axes, shaper)}"
        )
    # What is only written outside is dropped, so there any fill serves.
    return replace(operand, fill=exact(0, operand.dtype) if fill is None else fill)
