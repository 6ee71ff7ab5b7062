"""The roles by which steps refer to a problem's operands, and the names of a tile's values."""

from functools import cache

OUTPUT = "out"
OUTPUT_ROW_STRIDE = "out_row"  # where only the run knows it


def operand_name(index: int) -> str:
    """Of an input of the reduction. The values that are loaded from it begin with this too."""
    return chr(ord("a") + index)


def epilogue_operand_name(index: int) -> str:
    return f"epilogue{index}"


def stem_of(pointer: str) -> str:
    """The user's name for an operand (p_) or a temporary (t_), or else the scratch's own."""
    return pointer[2:] if pointer.startswith(("p_", "t_")) else pointer


@cache
def accumulator_name(row: int, column: int, split: int = 0, part: int = 0) -> str:
    return suffixed(f"{'im' if part else 'acc'}{row}", column, split or None)


@cache
def suffixed(stem: str, *suffixes: int | str | None) -> str:
    return "_".join([stem, *(str(x) for x in suffixes if x is not None)])
