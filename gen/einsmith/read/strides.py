"""Read one operand's part of a row's `strides`."""

from collections.abc import Iterable, Sequence

from einsmith.model.formula import Element, Lookup
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand, Stride
from einsmith.read.entry import Entry
from einsmith.read.limits import MAX_SIZE, strides_at
from einsmith.read.named_sizes import NamedSizes
from einsmith.read.wording import shown


def read_strides(
    entry: Entry, operand: Operand, uses: Sequence[Element], named: NamedSizes
) -> tuple[Stride, ...]:
    if operand.role not in ("input", "output"):
        entry.error(f"{operand.name} is a {operand.role}, so it has no strides; remove them")
        return ()
    if not isinstance(entry.value, dict):
        entry.expected('a table by index, such as { i = 32 } or { i = "?" }')
    found: dict[int, Stride] = {}
    for key, child in entry.children().items():
        axis, value = _axis(child, operand, uses), child.value
        if (name := str(value).strip()) in named and (value := named.value(name)) is None:
            continue
        is_argument = isinstance(value, str) and value.strip() == "?"
        elements = value if type(value) is int and 0 <= value <= MAX_SIZE else None
        if elements is None and not is_argument:
            child.error(
                f"{operand.name} has {child} for a stride; "
                'write a number of elements, 0 or more, or "?" for an argument'
            )
        elif axis in found:
            child.error(f"{found[axis].index} and {key} are one axis of {operand.name}; keep one")
        elif axis is not None:
            found[axis] = Stride(axis, key, elements)
    return tuple(found[axis] for axis in sorted(found))


def _axis(entry: Entry, operand: Operand, uses: Sequence[Element]) -> int | None:
    """Where the index first stands. A name in the shape, or the axis's number, serves too."""
    key, rank = entry.key, len(operand.axes)
    namings = [[Lookup("", (x,), use.dtype).indices for x in use.subscripts] for use in uses]
    for names in (*namings, [(str(x),) * isinstance(x, str) for x in operand.axes]):
        axes = [axis for axis in range(rank) if key in names[axis]]
        if len(axes) == 1:
            return axes[0]
    if key in map(str, range(rank)):
        return int(key)
    own = ", ".join(dict.fromkeys(x for use in uses for x in use.indices))
    advice = f"use {f'an index that it has once ({own}), or ' * bool(own)}an axis's number from 0"
    entry.error(
        f"{shown(key)} names no single axis of {operand.name}; "
        + (advice if rank else "it has none, so remove the stride")
    )
    return None


def overlapping(kernels: Iterable[Kernel]) -> str | None:
    """Describe the first output whose fixed strides do not keep its axes apart, if any."""
    for kernel in kernels:
        for operand in kernel.operands:
            if operand.role != "output" or not operand.strides:
                continue
            # A size that is given at run time may well be 2.
            extents = [max(x.offset, 2) if x.follows else x.offset for x in kernel.shape(operand)]
            pairs = zip(strides_at(operand, extents), extents, strict=True) if all(extents) else ()
            span = 1
            for stride, extent in sorted((s, n) for s, n in pairs if s is not None):
                if extent > 1 and stride < span:
                    return (
                        f"the elements of {operand.name} would overlap: a stride of {stride} "
                        f"is less than the {span} that its inner axes span; strides count elements"
                    )
                span += stride * (extent - 1)
    return None
