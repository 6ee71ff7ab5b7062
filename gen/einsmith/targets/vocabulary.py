"""Ask m4 which primitives (words) a target defines, so that no list of them can go stale."""

from functools import cache

from einsmith.m4 import expand
from einsmith.targets import Target


@cache
def words(target: Target) -> frozenset[str]:
    """Each defined word with its type, as "MADD f32x8" or "WIDEN bf16 f32x8"."""
    text, _ = expand(f"{target.preamble}USE(«vocabulary.m4») LIST_WORDS SPEAK({target.name})\n")
    return frozenset(text.splitlines())
