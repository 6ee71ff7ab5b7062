"""Find and read rule files."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from einsmith import toml
from einsmith.errors import InputError
from einsmith.files import file_name, read_bounded, text_of
from einsmith.model import dtypes
from einsmith.rules import sections
from einsmith.rules.clauses import Shapes, Values
from einsmith.rules.ruleset import EXPRESSIONS, RuleSet
from einsmith.rules.sections import Section

STOCK = ("numpy", "scilab", "scilab-static", "tensorflow")
MAX_BYTES = 1 << 20
MAX_DEPTH = 32  # of files that extend one another

_NOTHING = RuleSet("", EXPRESSIONS, dtypes.ALL, {}, (), (), Shapes(), Values(), ())


def load(name_or_path: str, relative_to: Path) -> RuleSet:
    """A stock rule set, or the one in a file whose path starts from the folder `relative_to`."""
    return _load(name_or_path, relative_to, ())


def _load(name: str, folder: Path, extenders: tuple[Path, ...]) -> RuleSet:
    if name in STOCK:
        return _stock(name)
    path = folder / name
    try:
        found = path.is_file()
    except OSError:
        found = False
    if not found:
        raise InputError(
            f"{name!r} is neither a rule file nor a stock rule set{sections.hint(name, STOCK)}"
        )
    if path.resolve() in extenders:
        raise InputError(f"{name!r} extends itself")
    if len(extenders) == MAX_DEPTH:
        raise InputError(f"more than {MAX_DEPTH} files extend one another")
    return _read(path, extenders)


@cache
def _stock(name: str) -> RuleSet:
    return _read(Path(__file__).with_name(f"{name}.toml"), ())


def _read(path: Path, extenders: tuple[Path, ...]) -> RuleSet:
    text = text_of(read_bounded(path, MAX_BYTES, "rule file"))
    try:
        top = Section(toml.loads(text), str(path), text)
    except (tomllib.TOMLDecodeError, toml.DeepKeyError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise InputError(
            f"{path}:{line[1] if line else text.count(chr(10)) + 1}: {error}"
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: a value is too long or nested too deeply") from None
    top.allow("extends", "ops", "types", "lattice", "rule", "empty", "shapes", "values")
    base = _NOTHING
    if (parent := top.get("extends", str)) is not None:
        try:
            base = _load(file_name(parent), path.parent, (*extenders, path.resolve()))
        except InputError as error:
            top.complain("extends", str(error))
            raise InputError("\n".join(top.problems)) from None
    rules = _extended(base, top, path)
    if not top.problems and not rules.ops:
        top.complain("rule", 'no op is defined: add a [[rule]], or extends = "numpy"')
    if top.problems:
        raise InputError("\n".join(top.problems))
    return rules


def _extended(base: RuleSet, top: Section, path: Path) -> RuleSet:
    lattices = {**base.lattices, **sections.lattices(top.child("lattice"))}
    own = [sections.rule(section, lattices) for section in top.children("rule")]
    rules = (*own, *base.rules)
    inherited = {*base.ops, *(op for rule in own for op in rule.ops)}
    wanted = top.words("ops", EXPRESSIONS) if "ops" in top.table else inherited
    known = top.dtypes("types") if "types" in top.table else frozenset(base.dtypes)
    if not known and not top.problems:
        top.complain("types", "the list is empty")
    return RuleSet(
        name=os.fsencode(path.stem).decode(errors="replace"),  # it goes into C, as UTF-8
        ops=tuple(op for op in EXPRESSIONS if op in wanted and any(op in r.ops for r in rules)),
        dtypes=tuple(dtype for dtype in dtypes.ALL if dtype in known),
        lattices=lattices,
        rules=rules,
        empties=(*map(sections.empty_rule, top.children("empty")), *base.empties),
        shapes=replace(base.shapes, **_settings(top.child("shapes"), sections.SHAPES)),
        values=replace(base.values, **_settings(top.child("values"), sections.VALUES)),
        sources=(path, *base.sources),
    )


def _settings(section: Section, choices: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    section.allow(*choices)
    found = {
        key: section.word(key, words) if words else section.get(key, bool)
        for key, words in choices.items()
    }
    return {key: value for key, value in found.items() if value is not None}
