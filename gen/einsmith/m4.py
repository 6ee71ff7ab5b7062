"""Run GNU m4 over the templates, and keep users' text out of its reach.

Quoting is no defence in m4, so text that could name a macro or hold syntax travels as
`@hex@`, which m4 copies untouched, and is restored once m4 has finished.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

from einsmith.advice import install_command
from einsmith.errors import EinsmithError, InputError
from einsmith.paths import TEMPLATES
from einsmith.wrapping import wrapped

MAKES_C = "# The output is C, so its long lines are broken."  # a line of the m4 source
_INERT = re.compile(r"(?!.*m4(?:_|$))(?:[a-z][a-z0-9_]*)?")
_SHIELDED = re.compile(r"@([0-9a-f]+)@")
_LONG = re.compile(r"@([0-9a-f]{4096,})@")  # such as a constant's numbers, which m4 need not see
_SET_ASIDE = re.compile(r"@_(\d+)@")
_LEFTOVER = re.compile(r"\bV_[A-Z]\w*|m4_[a-z]\w*|[«»]")
_INPUT_READ = re.compile(r"^m4debug:.* input read from (.*)$", re.MULTILINE)


def shield(text: str) -> str:
    """`text` in a form that m4 cannot act on. It reaches the output unchanged."""
    return text if _INERT.fullmatch(text) else f"@{text.encode().hex()}@"


def expand(source: str, templates: Path = TEMPLATES) -> tuple[str, list[Path]]:
    """The output of `source`, read after lib.m4, and the template files that it read."""
    program = os.environ.get("M4") or shutil.which("gm4") or "m4"
    pieces = _LONG.split(source)
    long = pieces[1::2]
    pieces[1::2] = (f"@_{number}@" for number in range(len(long)))
    try:
        done = subprocess.run(
            [program, "-P", "-E", "-E", "-di", "lib.m4", "-"],
            input="".join(pieces),
            cwd=templates,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
    except OSError as error:
        raise InputError(
            f"cannot run {program}: {error.strerror}; install GNU m4 ({install_command('m4')})"
        ) from error
    if not _INPUT_READ.search(done.stderr) and not _is_gnu(program):
        raise InputError(
            f"{program} is not GNU m4; install that ({install_command('m4')}), "
            "and if it is not first on PATH, set M4 to it"
        )
    if done.returncode:
        lines = [line for line in done.stderr.splitlines() if not line.startswith("m4debug:")]
        raise EinsmithError("\n".join([f"{program} failed (GNU m4 is required):", *lines]))
    if leftover := _LEFTOVER.search(done.stdout):
        raise EinsmithError(f"a template uses {leftover[0]}, which nothing defines")
    read = {templates / name for name in _INPUT_READ.findall(done.stderr) if name != "stdin"}
    pieces = _SET_ASIDE.split(done.stdout)
    pieces[::2] = map(restored, pieces[::2])
    pieces[1::2] = (_restored(long[int(number)]) for number in pieces[1::2])
    text = "".join(pieces)
    return wrapped(text) if MAKES_C in source else text, sorted(read)


def restored(text: str) -> str:
    """The inverse of `shield`, wherever it was used in `text`."""
    return _SHIELDED.sub(lambda match: _restored(match[1]), text)


def _restored(shielded: str) -> str:
    return bytes.fromhex(shielded).decode()


def _is_gnu(program: str) -> bool:
    done = subprocess.run(
        [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    return b"GNU M4" in done.stdout
