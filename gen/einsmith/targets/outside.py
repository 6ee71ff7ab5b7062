"""Targets from outside the tree: NAME.toml and NAME.m4, in a folder NAME or beside each other."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from einsmith import targets
from einsmith.errors import InputError
from einsmith.targets import Target
from einsmith.targets.facts import read_facts, read_text

_NAME = re.compile(r"(?!.*(?:m4(?:_|$)|__))[a-z][a-z0-9_]{0,23}")


def is_path(text: str) -> bool:
    return "/" in text or text.endswith((".toml", ".m4"))


def load(text: str, folder: Path, earlier: Sequence[Target] = ()) -> Target:
    """The target at the path `text`. It may be based on one of `earlier`."""
    try:
        facts, vocabulary = _files(folder / text)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    if same := next((t for t in earlier if t.files[0].resolve() == facts.resolve()), None):
        return same

    def find(name: str) -> Target | None:
        return {t.name: t for t in targets.expand([name], earlier)}.get(name.replace("-", "_"))

    target = read_facts(facts, find)
    if not _NAME.fullmatch(target.name):
        raise InputError(
            f"{facts}: a target's name becomes part of C names, so it must be a letter and then "
            "up to 23 letters, digits and single underscores, with no m4 at the end of a word"
        )
    for name in (target.name, *target.aliases):
        if targets.spelt(name, earlier):
            raise InputError(f"{facts}: the name {name} is taken; choose another")
    _check_level(target, facts, earlier)
    source = read_text(vocabulary)
    _check_quotes(source, vocabulary)
    preamble = f"m4_define(«vocabulary of {target.name}», «{source}\n»)\n"
    return replace(target, files=(facts, vocabulary), preamble=preamble)


def _files(path: Path) -> tuple[Path, Path]:
    if path.suffix in (".toml", ".m4"):
        stem = path.with_suffix("")
    elif path.is_dir():
        stem = path / path.resolve().name
        held = list(path.glob("*.m4"))
        if len(held) == 1 and not Path(f"{stem}.m4").exists():
            stem = held[0].with_suffix("")
    else:
        stem = path
    files = Path(f"{stem}.toml"), Path(f"{stem}.m4")
    if missing := [str(file) for file in files if not file.is_file()]:
        raise InputError(
            f"there is no {' and no '.join(missing)}; "
            "a target is a folder NAME that holds NAME.toml and NAME.m4"
        )
    return files


def _check_level(target: Target, facts: Path, earlier: Sequence[Target]) -> None:
    if target.architecture == "any":
        if target.compiles_for or target.level:
            raise InputError(f"{facts}: with compiles_for or a level, it needs an architecture")
        return
    if target.level == 0:
        raise InputError(f"{facts}: level 0 is portable C; give it level = 1 or more")
    for other in (*targets.known().values(), *earlier):
        if (other.architecture, other.level) == (target.architecture, target.level):
            raise InputError(
                f"{facts}: level {target.level} of {target.architecture} is {other.label}; "
                "give it a level of its own"
            )


def _check_quotes(source: str, path: Path) -> None:
    opened: list[int] = []
    for number, line in enumerate(source.splitlines(), 1):
        if "\N{REPLACEMENT CHARACTER}" in line.partition("#")[0]:  # most likely a « in Latin-1
            raise InputError(f"{path}:{number}: this line is not UTF-8; save the file as that")
        for quote in re.findall("[«»]", line):
            if quote == "«":
                opened.append(number)
            elif opened:
                opened.pop()
            else:
                raise InputError(f"{path}:{number}: this » closes no «")
    if opened:
        raise InputError(f"{path}:{opened[0]}: this « is never closed")
