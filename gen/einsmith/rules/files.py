"""Read a user's file, but never more of it than a limit."""

from pathlib import Path

from einsmith.errors import InputError


def read_bounded(path: Path, limit: int, noun: str, advice: str = "") -> bytes:
    try:
        with path.open("rb") as file:
            is_larger = path.stat().st_size > limit  # a pipe has no size until it is read
            data = b"" if is_larger else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the {noun}: {error.strerror}") from None
    if is_larger or len(data) > limit:
        raise InputError(
            f"{path}: the {noun} is larger than the limit of {limit >> 20} MiB{advice}"
        )
    return data
