"""A table of the schema, such as an operator's options, that knows which fields were read."""

import re
from typing import Any

from flatbuffers.number_types import SOffsetTFlags, VOffsetTFlags
from flatbuffers.table import Table

_VTABLE_HEADER = 4  # bytes, before the two for each field


class Fields:
    """Stands for one of the schema's objects. A field that is set and never read is not understood.

    So a field that a later schema adds is refused without this importer's having heard of it.
    """

    def __init__(self, table: Any) -> None:
        self._table, self._read = table, set[str]()

    def __getattr__(self, name: str) -> Any:
        self._read.add(name)
        return getattr(self._table, name)

    def stands_for(self, kind: type) -> bool:
        return isinstance(self._table, kind)

    def ignore(self, *names: str) -> None:
        """Accept fields that change nothing."""
        self._read.update(names)

    def unread(self) -> list[str]:
        """The schema's names for those that differ from their defaults."""
        defaults = vars(type(self._table)())
        return [
            re.sub("[A-Z]", r"_\g<0>", name).lower()
            for name, value in vars(self._table).items()
            if name not in self._read and _is_set(value, defaults[name])
        ]


def _is_set(value: Any, default: Any) -> bool:
    if hasattr(value, "__len__"):
        return len(value) > 0
    return bool(value != default)


def unknown_fields(stored: Table, unpacked: Any) -> list[int]:
    """The numbers of the fields that a file sets, and that the installed schema does not have."""
    vtable = stored.Pos - stored.Get(SOffsetTFlags, stored.Pos)
    count = (stored.Get(VOffsetTFlags, vtable) - _VTABLE_HEADER) // 2
    later = range(len(vars(unpacked)), count)
    return [number for number in later if stored.Offset(_VTABLE_HEADER + 2 * number)]
