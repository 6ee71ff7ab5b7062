"""The `targets` of a table: names, and paths of targets from outside the tree."""

import shlex
from pathlib import Path

from einsmith import targets
from einsmith.errors import InputError
from einsmith.files import file_name
from einsmith.read.entry import Entry
from einsmith.read.wording import printable
from einsmith.targets import Target, outside
from einsmith.targets.completeness import gaps


def read_targets(entry: Entry | None, folder: Path) -> tuple[tuple[str, ...], tuple[Target, ...]]:
    """The name of each, and those of them that come from outside."""
    if entry is None:
        return (), ()
    if entry.value == []:
        entry.error("targets is empty; name one, or remove the key for the compiler's own")
    names: list[str | None] = []
    loaded: list[Target] = []
    for item in entry.items():
        text = item.value.strip() if isinstance(item.value, str) else ""
        if outside.is_path(text) and text.isprintable():
            try:
                loaded.append(_complete(outside.load(file_name(text), folder, loaded)))
                names.append(loaded[-1].name)
            except InputError as error:
                for line in str(error).split("\n"):
                    item.error(f"target {item}: {line if line.isprintable() else printable(line)}")
        else:
            names.append(targets.spelt(text, loaded) or item.choice("target", targets.names()))
    return tuple(dict.fromkeys(filter(None, names))), tuple(dict.fromkeys(loaded))


def _complete(target: Target) -> Target:
    if found := gaps(target):
        command = f"einsmith targets --check {shlex.quote(str(target.files[-1]))}"
        more = f", and {len(found) - 1} more; see {command}" if found[1:] else ""
        raise InputError(f"in {target.files[-1]}, {found[0]}{more}")
    return target
