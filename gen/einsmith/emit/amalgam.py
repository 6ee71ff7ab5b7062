"""Join a library's C files into NAME.c and NAME.h, for templates/amalgam/."""

import re
from collections.abc import Mapping

from einsmith.emit.calls import Unit, call, unit

_INCLUDE = re.compile(r'^#include "([^"]+)"\n', re.MULTILINE)


def as_section(file: Unit) -> Unit:
    """The same file under a section's heading, in place of its banner."""
    return Unit(file.name, f"USE(«amalgam/section.m4»)\n{file.source}")


def with_included(text: str, name: str, content: str) -> str:
    """`text` with `content` where it includes the file `name`."""
    return _INCLUDE.sub(lambda match: content if match[1] == name else match[0], text)


def source(library: str, sections: Mapping[str, str], common: str) -> Unit:
    """NAME.c, from the expanded sections by name, where no header precedes one that it includes.

    Of the library's own files it includes only NAME.h, once, and that holds the header `common`.
    """
    present = {common, *sections}

    def once(match: re.Match[str]) -> str:
        if match[1] in present:
            return ""
        present.add(match[1])
        return match[0]

    headers_first = sorted(sections, key=lambda name: not name.endswith(".h"))
    calls = [call("SECTION", _INCLUDE.sub(once, sections[name])) for name in headers_first]
    calls = [call("BEGIN_AMALGAM"), *calls, call("END_AMALGAM")]
    return unit(f"{library}.c", library, ["amalgam/source.m4"], calls)
