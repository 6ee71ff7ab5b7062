"""Read commands and flags from the environment, in a form that runs in any folder."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from einsmith.errors import InputError

_PATH_IS_NEXT = ("-I", "-L", "-B", "-T", "-include", "-imacros", "-isystem", "-iquote", "--sysroot")
_PATH_IS_JOINED = (
    "-I",
    "-L",
    "-B",
    "-T",
    "@",
    "--sysroot=",
    "--specs=",
    "-specs=",
    "-fprofile-use=",
)


def words_of(variable: str) -> list[str]:
    text = os.environ.get(variable, "")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot read {variable}={text}: {str(error).lower()}") from error


def command_of(variable: str) -> tuple[str, ...]:
    whole = os.environ.get(variable, "")
    words = [whole] if os.sep in whole and shutil.which(whole) else words_of(variable)
    if not words:
        return ()
    found = shutil.which(words[0])
    program = _absolute(found) if found and not Path(found).is_absolute() else words[0]
    return (program, *anchored(words[1:]))


def anchored(flags: Sequence[str]) -> Iterator[str]:
    """`flags` with relative paths made absolute, as the compiler runs in the work folder."""
    for before, flag in zip(["", *flags], flags, strict=False):
        if before in _PATH_IS_NEXT or flag.startswith(("./", "../")):
            yield _absolute(flag)
        elif prefix := next(filter(flag.startswith, _PATH_IS_JOINED), None):
            yield prefix + _absolute(flag.removeprefix(prefix))
        else:
            yield flag


def _absolute(path: str) -> str:
    relative = path and not path.startswith(os.sep) and os.path.lexists(path)
    return f"{Path.cwd()}{os.sep}{path}" if relative else path
