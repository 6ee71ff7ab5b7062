"""Warnings: rows that are valid, but may not do what their author means.

Each has a name, by which a row's `allow` silences it, and a module here that finds it.
"""

from collections.abc import Collection, Mapping

from einsmith.read.entry import Entry, message
from einsmith.read.formulas.source import pointed
from einsmith.read.library import Library
from einsmith.read.warnings import bounds, hermitian, names, overflow, parentheses, recurrence
from einsmith.read.warnings.subject import Subject

FINDERS = {
    "nonfinite": names.nonfinite_scalars,
    "recurrence": recurrence.find,
    "hermitian": hermitian.find,
    "parentheses": parentheses.find,
    "overflow": overflow.find,
    "shadow": names.scalars_named_as_indices,
    "bound": bounds.find,
    "unused": names.unused_temporaries,
}


def read_allow(fields: Mapping[str, Entry]) -> frozenset[str]:
    items = fields["allow"].items() if "allow" in fields else ()
    return frozenset(name for item in items if (name := item.choice("warning", FINDERS)))


def row_warnings(subject: Subject, allowed: Collection[str], strict: bool) -> dict[str, str]:
    """Each message, and its warning's name. With `strict` they are reported as errors instead."""
    row, found = subject.entry, {}
    for name in (x for x in FINDERS if x not in allowed):
        for at, cause in FINDERS[name](subject):
            level = "error under strict" if strict else "warning"
            line, text = row.line, f'{cause}; allow = ["{name}"] accepts the row as it is'
            if at is not None:
                line, text = pointed(row.children()["formula"], at, text)
            if strict:
                row.problems.add(row.path, f"{level}: {text}", line)
            else:
                found[message(row.problems.file, line, row.path, f"{level}: {text}")] = name
    return found


def warnings(library: Library) -> list[str]:
    return [text for row in library.rows for text in row.warnings]
