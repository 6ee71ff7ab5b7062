"""Users' files: their paths, their bytes up to a limit, and their text."""

import json
import os
import re
from pathlib import Path

from einsmith.errors import InputError


def read_bounded(path: Path, limit: int, noun: str, advice: str = "") -> bytes:
    try:
        with path.open("rb") as file:
            is_larger = path.stat().st_size > limit  # a pipe has no size until it is read
            most = -1 if path.is_file() else limit + 1  # a count is allocated before it is read
            data = b"" if is_larger else file.read(most)
    except OSError as error:
        raise InputError(f"{path}: cannot read the {noun}: {error.strerror}") from None
    if is_larger or len(data) > limit:
        raise InputError(
            f"{path}: the {noun} is larger than the limit of {limit >> 20} MiB{advice}"
        )
    return data


def text_of(data: bytes) -> str:
    """From UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, and any line ends.

    Every format that einsmith reads starts with ASCII, as JSON does, so JSON's test serves. A byte
    of another encoding becomes U+FFFD, which is harmless in a comment and an error anywhere else.
    """
    return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), errors="replace"))


def file_name(text: str) -> str:
    """A path that stands in a file's text. It names UTF-8 bytes on disk, whatever the locale."""
    return os.fsdecode(text.encode())
