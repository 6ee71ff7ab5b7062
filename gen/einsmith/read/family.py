"""Expand checked sizes into a row's own sizes and those of its members."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

from einsmith.model.sizes import Size


@dataclass(frozen=True)
class Listed:
    """A list of sizes, without repeats."""

    values: tuple[int, ...]


Spec = Size | Listed  # a Size that follows another letter leads to one that follows no other
Group = Mapping[str, Spec]  # every letter, in order of first appearance in the pattern


@dataclass(frozen=True)
class Family:
    """Groups that agree on their links and run-time sizes. With nothing listed, no members."""

    groups: tuple[Group, ...]

    @cached_property
    def listed(self) -> tuple[str, ...]:
        """The letters that have a list, or vary across the groups."""
        return tuple(
            letter
            for letter, spec in self.groups[0].items()
            if isinstance(spec, Listed) or any(group[letter] != spec for group in self.groups)
        )

    @property
    def arguments(self) -> tuple[str, ...]:
        """The letters whose sizes the row's own kernel takes at run time."""
        return tuple(x for x, size in self.entry().items() if size.follows == x)

    @property
    def combinations(self) -> int:
        """How many members there are before equal ones merge."""
        if not self.listed:
            return 0
        return sum(prod(map(len, self._choices(group))) for group in self.groups)

    def entry(self) -> dict[str, Size]:
        """The sizes of the row's own kernel."""
        return self._sizes({letter: Size(0, letter) for letter in self.listed})

    def extended(self, sizes: Mapping[str, Size]) -> "Family":
        """With more names, whose sizes are given as in `entry`."""
        return Family(tuple({**group, **sizes} for group in self.groups))

    def suffixes(self) -> Iterator[str]:
        """What each member adds to the row's name, such as "_m5_n13", in the order written."""
        for values in self._distinct:
            yield "".join(f"_{x}{value}" for x, value in zip(self.listed, values, strict=True))

    def members(self) -> Iterator[tuple[str, dict[str, Size]]]:
        """Each member's suffix and sizes."""
        for suffix, values in zip(self.suffixes(), self._distinct, strict=True):
            yield suffix, self._sizes(dict(zip(self.listed, map(Size, values), strict=True)))

    @cached_property
    def _distinct(self) -> tuple[tuple[int, ...], ...]:
        groups = self.groups if self.listed else ()
        return tuple(dict.fromkeys(values for g in groups for values in product(*self._choices(g))))

    def _choices(self, group: Group) -> list[tuple[int, ...]]:
        specs = (group[letter] for letter in self.listed)
        return [spec.values if isinstance(spec, Listed) else (spec.offset,) for spec in specs]

    def _sizes(self, chosen: Mapping[str, Size]) -> dict[str, Size]:
        """Every letter's size, given those of the listed letters."""
        first = self.groups[0]
        own = {x: spec for x, spec in first.items() if isinstance(spec, Size)} | dict(chosen)
        sizes = {}
        for letter in first:
            size = own[letter]
            if size.follows not in (None, letter):
                leader = own[str(size.follows)]
                size = Size(leader.offset + size.offset, leader.follows)
            sizes[letter] = size
        return sizes
