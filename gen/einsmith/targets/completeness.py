"""Find the primitives (words) that a target's vocabulary lacks, without compiling it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from einsmith import m4, targets
from einsmith.errors import EinsmithError, InputError
from einsmith.model import dtypes
from einsmith.targets import Target
from einsmith.targets.vocabulary import words

SETTINGS = ("INCLUDES", "FEATURES", "IMPLIED", "DETECTED")
CONVERSIONS = ("WIDEN", "NARROW", "PACK", "LOAD_WIDE")  # these name a dtype as well
# The planner asks before it uses any other word on a vector.
_OF_A_VECTOR = (
    *("TYPE", "SPLAT", "BUILD", "LANE", "KEEP", "SHUFFLE", "PAD"),
    *("LOAD", "STORE", "LOAD_FIRST", "RELOAD_FIRST", "STORE_FIRST"),
)
_OF_A_WIDE_VECTOR = ("LOW", "HIGH", "JOIN")
_OF_A_COMPLEX_VECTOR = ("REAL", "IMAG", "COMPOSE")
_GROUP = re.compile(r"pair(_b?f16)?|quad_[su]{2}|short")


@dataclass(frozen=True)
class Word:
    """One primitive for one type, as a line of `vocabulary.words` lists it."""

    name: str
    dtype: str  # what WIDEN and its kin convert from or to; otherwise empty
    type: str

    @classmethod
    def of(cls, line: str) -> "Word":
        name, *rest = line.split() or [""]
        return cls(name, " ".join(rest[:-1]), "".join(rest[-1:]))

    def __str__(self) -> str:
        return f"V_{self.name}({', '.join(filter(None, [self.type, self.dtype]))})"

    @property
    def element(self) -> str:
        return self.type.partition("x")[0]

    @property
    def lanes(self) -> int:
        """0 for a scalar."""
        count = self.type.partition("x")[2]
        return int(count) if count.isdecimal() else 0

    @property
    def width(self) -> int:
        known = dtypes.BY_NAME.get(self.element)
        return self.lanes * (known.size if known else 4)

    @property
    def has_type(self) -> bool:
        element = self.element in dtypes.BY_NAME or _GROUP.fullmatch(self.element)
        return bool(element) and (self.type == self.element or self.width in (16, 32, 64))


def usable(target: Target) -> list[Word]:
    """The words that the planner may reach."""
    every = map(Word.of, sorted(words(target)))
    return [
        word
        for word in every
        if word.has_type
        and (not word.lanes or word.width in target.widths)
        and not (word.lanes and word.element in target.unvectorised)
        and not (word.name in _OF_A_WIDE_VECTOR and word.width == 16)
        and not (word.name == "MADD" and f"MUL {word.type}" not in words(target))
    ]


def gaps(target: Target) -> list[str]:
    """A line for each word that is missing, or that is no word. InputError if m4 cannot read it."""
    try:
        defined = words(target)
        names = sorted({f"V_{Word.of(line).name}" for line in defined} | {*SETTINGS})
        undefined = _undefined(target, names)
    except InputError:
        raise
    except EinsmithError as error:
        said = re.sub(r"\S*m4:stdin:\d+: ", "", str(error).split("\n", 1)[-1])
        raise InputError(f"{target.files[-1] if target.files else target.name}: {said}") from None
    found = [f"{name} is missing" for name in SETTINGS if name in undefined]
    for word in map(Word.of, sorted(defined)):
        if f"V_{word.name}" in undefined and word.name not in CONVERSIONS:
            found.append(f"{word} is wrong: the vocabulary has no word V_{word.name}")
        elif not word.has_type:
            found.append(f"{word} is wrong: there is no type {word.type}")
    missing = dict.fromkeys(line for line in _needed(target, defined) if line not in defined)
    return found + [f"{Word.of(line)} is missing" for line in missing]


def _needed(target: Target, defined: frozenset[str]) -> Iterator[str]:
    yield from sorted(words(targets.known()["portable"]))
    vectors = {w.type: w for w in usable(target) if w.lanes and w.element in dtypes.BY_NAME}
    for width in target.widths:
        if not any(word.width == width for word in vectors.values()):
            yield f"TYPE f32x{width // 4}"
    for name, word in vectors.items():
        wanted = [*_OF_A_VECTOR, *(_OF_A_WIDE_VECTOR if word.width > 16 else ())]
        if f"MUL {name}" in defined:
            is_complex = dtypes.BY_NAME[word.element].kind == "complex"
            wanted += ["ADD", "MADD", *(_OF_A_COMPLEX_VECTOR if is_complex else ())]
        yield from (f"{one} {name}" for one in wanted)


def _undefined(target: Target, macros: list[str]) -> set[str]:
    plain = [name for name in macros if re.fullmatch(r"\w+", name, re.ASCII)]
    questions = (f"m4_ifdef(«{name}», «LINE({number})»)" for number, name in enumerate(plain))
    source = f"{target.preamble}USE(«vocabulary.m4») SPEAK({target.name}) {' '.join(questions)}\n"
    present = {plain[int(line)] for line in m4.expand(source)[0].split() if line.isdecimal()}
    return set(macros) - present
