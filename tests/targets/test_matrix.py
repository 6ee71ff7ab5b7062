"""Every target and platform runs the vectors, as a user would run them. A sample does so in CI."""

import re
import shlex
from pathlib import Path

import pytest

from einsmith import targets
from einsmith.build.anywhere import places

TABLE = Path(__file__).with_name("matrix.toml")
ROWS = TABLE.read_text().count("[kernel.")
SAMPLE = ("neondot", "cortex-m0", "cortex-m55", "rvv", "simd128", "powerpc")
# Few other tests reach the words of these, and the rest of the vocabularies share most of them.
WORD_BY_WORD = ("sve256", "neon32", "cortex-m55", "rvv", "simd128")
# The levels that others extend are tested with those, in one program.
BASES = {target.extends for target in targets.known().values()}


def marked(names, sample=()):
    return [
        pytest.param(x, marks=pytest.mark.ci if x in sample else pytest.mark.full) for x in names
    ]


def with_bases(target):
    return [*with_bases(targets.known()[target.extends]), target] if target.extends else [target]


@pytest.mark.parametrize(
    "place", marked([x for x in places() if x in SAMPLE or targets.spelt(x) not in BASES], SAMPLE)
)
def test_the_vectors_pass(site_at, einsmith, place):
    site = site_at(place)
    if name := targets.spelt(place):
        wanted, variables = with_bases(targets.known()[name]), {}
    else:  # the lowest level, and the next, whose wider vectors a stack may not be aligned for
        wanted, variables = site.targets[:2], {"CC": shlex.join(site.toolchain.cc)}
    said = einsmith("test", TABLE, *(f"--target={t.label}" for t in wanted), **variables)
    if "needs SIMDe" in said:
        pytest.skip(f"this CPU lacks {place}, and SIMDe is not installed")
    for target in wanted:
        assert re.search(rf"^  {target.label}( \(.*\))? +{ROWS} passed$", said, re.MULTILINE), said


@pytest.mark.parametrize("name", marked(WORD_BY_WORD))
def test_every_word_is_right(site_at, einsmith, name):
    site_at(name)
    assert " 0 missing or wrong" in einsmith("targets", "--check", name)
