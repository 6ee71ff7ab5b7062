"""The size of an index or of an axis."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    """`offset`, plus the run-time argument of the index `follows` if there is one.

    So 15 is `Size(15)`, `n = "?"` is `Size(0, "n")`, and `x = "n+1"` is `Size(1, "n")`.
    """

    offset: int
    follows: str | None = None

    def __str__(self) -> str:
        if self.follows is None:
            return str(self.offset)
        return f"{self.follows}{self.offset:+}" if self.offset else self.follows
