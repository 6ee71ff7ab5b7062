"""The keys of each section, and why some others are refused there."""

from collections.abc import Iterable

TOP = ("library", "kernel", "dispatch")
OPTIONS = ("optimize", "max_stack", "reproducible")
BY_OPERAND = ("constants", "structure", "symmetric", "strides", "shapes", "fill")
LIBRARY = ("name", "targets", "rules", "heap", "blas", *OPTIONS)
ROW = (
    "pattern",
    "types",
    "sizes",
    "accumulate",
    "threads",
    "op",
    "reduce",
    "formula",
    *BY_OPERAND,
    *OPTIONS,
)
DISPATCH = ("types", "ops")


def _unsupported(keys: Iterable[str], advice: str = "remove it") -> dict[str, str]:
    return {key: f'"{key}" is not supported by this version of einsmith; {advice}' for key in keys}


def _misplaced(keys: Iterable[str], section: str) -> dict[str, str]:
    return {key: f'unknown key "{key}" here; it belongs under [{section}]' for key in keys}


_OF_LIBRARY = _misplaced(LIBRARY, "library")
_OF_ROW = _misplaced(ROW, "kernel.NAME")

REFUSED_AT_TOP = _OF_ROW | _OF_LIBRARY | _unsupported(["program"], "call the kernels from C")
REFUSED_IN_LIBRARY = _OF_ROW
REFUSED_IN_DISPATCH = _OF_LIBRARY
REFUSED_IN_ROW = _OF_LIBRARY
