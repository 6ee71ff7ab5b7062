"""Break the long lines of generated C. Only spaces change, and only where C ignores them."""

import re
import textwrap
from functools import lru_cache

WIDTH = 100
_LONG_LINE = re.compile(rf"^(?<!\\\n).{{{WIDTH + 1},}}$", re.MULTILINE)
# A bracket, or a space at which a line reads well when it is broken.
_MARK = re.compile(r"[(\[)\]]|(?<=[,;=]) | (?=[-+?:*] |&& |\|\| )")


def wrapped(source: str) -> str:
    return _LONG_LINE.sub(lambda line: _broken(line[0]), source)


@lru_cache(maxsize=4096)  # unrolled code repeats its lines
def _broken(line: str) -> str:
    """A directive, or a line with a string or with both code and a comment, is left whole."""
    text = line.lstrip()
    indent = line[: len(line) - len(text)]
    if text.startswith("/* ") and text.find("*/") == len(text) - 2:
        return textwrap.fill(
            line,
            WIDTH,
            subsequent_indent=f"{indent} * ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    if text[:1] in "#*" or any(mark in text for mark in ('"', "'", "\\", "/*", "*/", "//")):
        return line
    spaces, depth = [], 0
    for mark in _MARK.finditer(line, len(indent)):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if mark[0] == " ":
            spaces.append((depth + line.startswith("*", mark.end()), mark.start()))
    lines, start, margin = [], len(indent), indent
    while len(margin) + len(line) - start > WIDTH:
        end = start + WIDTH - len(margin)
        ahead = [(depth, -place) for depth, place in spaces if place > start]
        if not ahead:
            break
        # The outermost space in the later part of the line, or else the nearest to its end.
        late = [space for space in ahead if (2 * start + end) // 3 <= -space[1] <= end]
        fitting = [space for space in ahead if -space[1] <= end]
        place = -(min(late) if late else fitting[-1] if fitting else ahead[0])[1]
        lines.append(margin + line[start:place])
        start, margin = place + 1, indent + "    "
    return "\n".join([*lines, margin + line[start:]])
