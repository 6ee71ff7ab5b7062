"""Write TOML as a person would. Keys and strings are the importers' own, so none is escaped."""

import re
from collections.abc import Iterable, Mapping, Sequence

Value = str | bool | int | float | Sequence["Value"] | Mapping[str, "Value"]

_WIDTH = 100


def section(header: str, entries: Mapping[str, Value], remarks: Iterable[str] = ()) -> str:
    """Entries that are empty lists or tables are left out."""
    lines = [f"# {remark}" for remark in remarks]
    lines.append(f"[{header}]")
    lines += (entry(key, value) for key, value in entries.items() if value not in ([], {}))
    return "\n".join(lines) + "\n"


def tame(name: str) -> str:
    """A name from a model, fit to stand in a comment."""
    return re.sub(r"[^A-Za-z0-9_:]+", "_", name)[:48]


def entry(key: str, value: Value) -> str:
    line = f"{key} = {_written(value)}"
    if len(line) <= _WIDTH or not isinstance(value, list):
        return line
    return "\n".join([f"{key} = [", *(f"  {_written(item)}," for item in value), "]"])


def _written(value: Value) -> str:
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            return repr(value)
        case str():
            return f'"""\n{value}\n"""' if "\n" in value else f'"{value}"'
        case Mapping():
            pairs = (
                f"{k if k.isidentifier() else _written(k)} = {_written(v)}"
                for k, v in value.items()
            )
            return f"{{ {', '.join(pairs)} }}"
    return f"[{', '.join(map(_written, value))}]"
