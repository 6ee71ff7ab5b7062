"""What is to be imported."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Request:
    path: Path
    batch: int | None = None  # for the first axis of an input, where the model leaves it open
    sizes: Mapping[str, int] = field(default_factory=dict)  # for any open extent, by its symbol
