"""es_catalogue and es_mixed, the tables from types and forms to the run-time API's kernels."""

from collections.abc import Iterator, Mapping, Sequence

from einsmith.api.catalogue import Catalogue, Variants
from einsmith.api.forms import FORMS
from einsmith.emit.calls import Call, call
from einsmith.emit.check_tables import EXPRESSION_CODES
from einsmith.model.dtypes import ALL, Dtype

# The labels along each axis, in the order of the C's constants.
_DTYPES = [dtype.name for dtype in ALL]
_FORMS = [form.name for form in FORMS]
_OPERATIONS = [*EXPRESSION_CODES, "div_saturate", "min_number", "max_number"]
_TYPE_SLOTS = [*_DTYPES, "i64_with_u64", "u64_with_i64"]

_Entry = int | Call


def tables(catalogue: Catalogue) -> Iterator[Call]:
    numbers = {name: number for number, name in enumerate(catalogue.kernels, 1)}

    def both(variants: Variants) -> list[int]:
        return [numbers[kernel.name] if kernel else 0 for kernel in variants]

    yield call("BEGIN_TABLES")
    moves: dict[tuple[str, ...], _Entry] = {
        (dtype.name, form.name): numbers[kernel.name]
        for (dtype, form), kernel in catalogue.moves.items()
    }
    yield from _array("moves", [_DTYPES, _FORMS], moves, 0)
    for label, conversions in (("loads", catalogue.loads), ("stores", catalogue.stores)):
        found: dict[tuple[str, ...], _Entry] = {
            (a.name, b.name): numbers[kernel.name] for (a, b), kernel in conversions.items()
        }
        yield from _array(label, [_DTYPES, _DTYPES], found, 0)
    maps: dict[tuple[str, ...], _Entry] = {
        (operation, _slot(left, right), form.name): call("TWO", numbers[kernel.name], swapped)
        for (operation, left, right, form), (kernel, swapped) in catalogue.maps.items()
    }
    yield from _array("maps", [_OPERATIONS, _TYPE_SLOTS, _FORMS], maps, call("TWO", 0, 0))
    sums: dict[tuple[str, ...], _Entry] = {
        (work.name, form.name): call("TWO", *both(variants))
        for (form, work), variants in catalogue.sums.items()
    }
    yield from _array("sums", [_DTYPES, _FORMS], sums, call("TWO", 0, 0))
    yield from (call("END_TABLES"), call("BEGIN_MIXED"))
    for (form, a, b, work), variants in catalogue.mixed.items():
        yield call("MIXED", form.name, a, b, work, both(variants))
    yield call("END_MIXED")


def _slot(left: Dtype, right: Dtype) -> str:
    return left.name if left is right else f"{left}_with_{right}"


def _array(
    label: str,
    axes: Sequence[Sequence[str]],
    entries: Mapping[tuple[str, ...], _Entry],
    zero: _Entry,
) -> Iterator[Call]:
    """Each axis stops after its last entry, and C fills the rest with zeros."""
    if not entries:
        yield call("NO_ENTRIES", label, len(axes), zero)
        return
    used = axes[0][: 1 + max(axes[0].index(key[0]) for key in entries)]
    if len(axes) == 1:
        yield call("ENTRIES", label, [entries.get((name,), zero) for name in used])
        return
    yield call("BEGIN_ARRAY", label)
    for name in used:
        inner = {key[1:]: entry for key, entry in entries.items() if key[0] == name}
        yield from _array(name, axes[1:], inner, zero)
    yield call("END_ARRAY")
