"""Find, read and check rule files, gathering every complaint."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from einsmith import toml
from einsmith.errors import InputError
from einsmith.files import file_name, read_bounded, text_of
from einsmith.model.arithmetic import OPS
from einsmith.model.dtypes import ALL, BOOL, BY_NAME, Dtype
from einsmith.rules.clauses import EMPTY_OUTCOMES, Dtypes, EmptyRule, Lattice, Rule, Shapes, Values
from einsmith.rules.ruleset import EXPRESSIONS, RuleSet
from einsmith.spelling import nearest

T = TypeVar("T")

GROUPS: dict[str, Dtypes] = {
    **{dtype.name: frozenset([dtype]) for dtype in ALL},
    "signed": frozenset(x for x in ALL if x.kind == "int"),
    "unsigned": frozenset(x for x in ALL if x.kind == "uint"),
    "integer": frozenset(x for x in ALL if x.is_integer),
    "float": frozenset(x for x in ALL if x.kind == "float"),
    "complex": frozenset(x for x in ALL if x.kind == "complex"),
    "number": frozenset(ALL) - {BOOL},
}

# The words that each setting takes; none for true or false.
SHAPES: dict[str, tuple[str, ...]] = {
    "broadcast": ("axes", "scalar", "none"),
    "matmul": ("batched", "matrix", "scaling"),
    "matrices": (),
    "stretch": (),
    "compare_unequal": (),
}
VALUES = {"divide_by_zero": ("zero", "saturate"), "nan": ("propagate", "skip")}

_KINDS: dict[type, str] = {str: "a string", bool: "true or false", list: "a list", dict: "a table"}

STOCK = ("numpy", "scilab", "scilab-static", "tensorflow")
MAX_BYTES = 1 << 20
MAX_DEPTH = 32  # of files that extend one another

_NOTHING = RuleSet("", EXPRESSIONS, ALL, {}, (), (), Shapes(), Values(), ())


def hint(word: str, known: Collection[str]) -> str:
    """The end of a message about an unknown word."""
    if near := nearest(word, known):
        return f"; did you mean {near!r}?"
    return f"; expected one of: {', '.join(known)}"


@dataclass(frozen=True)
class Section:
    """A TOML table and its place. A getter that complains returns as if the key were absent."""

    table: Mapping[str, Any]
    file: str
    text: str
    name: str = ""
    start: int = 0  # where its header is in `text`
    problems: list[str] = field(default_factory=list)

    def complain(self, key: str, cause: str) -> None:
        """Note a problem with `key`, or with the section itself if that is empty."""
        found = re.compile(rf"^[ \t\[]*{re.escape(key)}\b", re.M).search(self.text, self.start)
        line = self.text.count("\n", 0, found.start() if found and key else self.start) + 1
        where = ".".join(filter(None, (self.name, key)))
        self.problems.append(f"{self.file}:{line}: {where}: {cause}")

    def allow(self, *keys: str) -> None:
        for key in self.table:
            if key not in keys:
                self.complain(key, f"unknown key{hint(key, keys)}")

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.table.get(key)
        if value is None or isinstance(value, kind):
            return value
        self.complain(key, f"expected {_KINDS[kind]}, not {value!r}")
        return None

    def word(self, key: str, known: Collection[str]) -> str | None:
        value = self.get(key, str)
        return next(iter(self.known(key, [] if value is None else value, known)), None)

    def words(self, key: str, known: Collection[str]) -> tuple[str, ...]:
        return self.known(key, self.table.get(key, []), known)

    def known(self, key: str, value: object, known: Collection[str]) -> tuple[str, ...]:
        """The words of `value`, which is one word or a list of them."""
        words = []
        for word in value if isinstance(value, list) else [value]:
            if not isinstance(word, str):
                self.complain(key, f"expected a name, not {word!r}")
            elif word not in known:
                self.complain(key, f"unknown name {word!r}{hint(word, known)}")
            else:
                words.append(word)
        return tuple(words)

    def dtypes(self, key: str) -> Dtypes:
        """The dtypes that `key` names: all of them if it is absent."""
        return _members(self.words(key, GROUPS)) if key in self.table else frozenset(ALL)

    def child(self, key: str) -> "Section":
        name = f"{self.name}.{key}" if self.name else key
        start = next(iter(self._headers(name)), self.start)
        return replace(self, table=self.get(key, dict) or {}, name=name, start=start)

    def children(self, key: str) -> list["Section"]:
        tables = self.table.get(key, [])
        if not isinstance(tables, list) or not all(isinstance(x, dict) for x in tables):
            self.complain(key, f"write each as a [[{key}]] section")
            return []
        starts = self._headers(key) + [self.start] * len(tables)
        return [
            replace(self, table=table, name=key, start=start)
            for table, start in zip(tables, starts, strict=False)
        ]

    def _headers(self, name: str) -> list[int]:
        header = rf"^[ \t]*\[\[?[ \t]*{re.escape(name)}[ \t]*\]"
        return [match.start() for match in re.finditer(header, self.text, re.M)]


def _lattices(section: Section) -> dict[str, Lattice]:
    if "none" in section.table:
        section.child("none").complain("", "this name is reserved")
    return {name: _lattice(section.child(name)) for name in section.table}


def _lattice(section: Section) -> Lattice:
    section.allow(*BY_NAME)
    reach: dict[Dtype, Dtypes] = {}
    for name in reversed([name for name in section.table if name in BY_NAME]):
        found = {BY_NAME[name]}
        for wider in section.words(name, BY_NAME):
            if BY_NAME[wider] not in reach:
                section.complain(name, f"{wider} needs a line of its own, below this one")
            found |= reach.get(BY_NAME[wider], frozenset())
        reach[BY_NAME[name]] = frozenset(found)
    return Lattice(dict(reversed(reach.items())))


def _rule(section: Section, lattices: Collection[str]) -> Rule:
    section.allow("ops", "every", "some", "refuse", "type", "promote", "to", "through")
    _require(section, "ops")
    if sum(key in section.table for key in ("refuse", "type", "promote")) != 1:
        section.complain("", "expected exactly one of refuse, type and promote")
    for key in ("to", "through"):
        if key in section.table and "promote" not in section.table:
            section.complain(key, "this goes with promote")
    groups = section.get("some", list) or []
    return Rule(
        ops=section.words("ops", (*EXPRESSIONS, "mean")),
        every=section.dtypes("every"),
        some=tuple(_members(section.known("some", group, GROUPS)) for group in groups),
        refuse=section.get("refuse", str),
        type=BY_NAME.get(section.word("type", BY_NAME) or ""),
        promote=section.word("promote", (*lattices, "none")),
        to=section.dtypes("to"),
        through=section.word("through", lattices),
    )


def _empty_rule(section: Section) -> EmptyRule:
    section.allow("ops", "other", "side", "scalar", "gives")
    _require(section, "ops", "gives")
    other = section.words("other", (*GROUPS, "empty"))
    anything = "other" not in section.table
    found = EmptyRule(
        ops=section.words("ops", ("matmul", *OPS)),
        other=frozenset(ALL) if anything else _members([x for x in other if x != "empty"]),
        both=anything or "empty" in other,
        side=section.word("side", ("left", "right")),
        scalar=section.get("scalar", bool),
        gives=section.word("gives", EMPTY_OUTCOMES) or "usual",
    )
    if found.gives == "as_true" and (found.both or not set(found.ops) <= {"and", "or"}):
        section.complain("gives", "as_true is for and and or, where `other` lists dtypes only")
    return found


def _require(section: Section, *keys: str) -> None:
    for key in keys:
        if key not in section.table:
            section.complain("", f"the key {key} is missing")


def _members(groups: Collection[str]) -> Dtypes:
    return frozenset(dtype for group in groups for dtype in GROUPS[group])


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
        raise InputError(f"{name!r} is neither a rule file nor a stock rule set{hint(name, STOCK)}")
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
    lattices = {**base.lattices, **_lattices(top.child("lattice"))}
    own = [_rule(section, lattices) for section in top.children("rule")]
    rules = (*own, *base.rules)
    inherited = {*base.ops, *(op for rule in own for op in rule.ops)}
    wanted = top.words("ops", EXPRESSIONS) if "ops" in top.table else inherited
    known = top.dtypes("types") if "types" in top.table else frozenset(base.dtypes)
    if not known and not top.problems:
        top.complain("types", "the list is empty")
    return RuleSet(
        name=os.fsencode(path.stem).decode(errors="replace"),  # it goes into C, as UTF-8
        ops=tuple(op for op in EXPRESSIONS if op in wanted and any(op in r.ops for r in rules)),
        dtypes=tuple(dtype for dtype in ALL if dtype in known),
        lattices=lattices,
        rules=rules,
        empties=(*map(_empty_rule, top.children("empty")), *base.empties),
        shapes=replace(base.shapes, **_settings(top.child("shapes"), SHAPES)),
        values=replace(base.values, **_settings(top.child("values"), VALUES)),
        sources=(path, *base.sources),
    )


def _settings(section: Section, choices: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    section.allow(*choices)
    found = {
        key: section.word(key, words) if words else section.get(key, bool)
        for key, words in choices.items()
    }
    return {key: value for key, value in found.items() if value is not None}
