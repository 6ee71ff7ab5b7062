"""Find the known word that an unknown one misspells."""

from collections.abc import Iterable
from itertools import groupby
from string import digits

_LETTERS_PER_SLIP = 4
_MOST_SLIPS = 3


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The closest of `known`, if it is so close that `word` is hardly a word of its own."""
    word = word.strip().lower()
    close = {x: slips for x in known if (slips := _slips(word, x.lower())) is not None}
    return min(close, key=close.__getitem__, default=None)


def _slips(word: str, other: str) -> int | None:
    """How many slips of the hand part two words, or None if it is too many for their length.

    Short words are near one another by chance: `sin` and `min`, `f128` and `c128`, `exp2` and
    `exp`. So in the shortest only swapped or doubled letters count as slips, and only a long word
    may start with another letter or end in an extra digit.
    """
    if abs(len(word) - len(other)) > _MOST_SLIPS:
        return None
    length, distance = max(len(word), len(other)), _distance(word, other)
    if distance <= 1 and (sorted(word) == sorted(other) or _undoubled(word) == _undoubled(other)):
        return distance
    allowed = min(length // _LETTERS_PER_SLIP, _MOST_SLIPS)
    is_another = word[:1] != other[:1] or word.rstrip(digits) == other
    if distance > allowed or (is_another and length <= _LETTERS_PER_SLIP):
        return None
    return distance


def _undoubled(word: str) -> str:
    return "".join(letter for letter, _ in groupby(word))


def _distance(a: str, b: str) -> int:
    """Levenshtein's distance, with a swap of neighbours as one edit."""
    rows = [list(range(len(b) + 1))]
    for i, x in enumerate(a, 1):
        above, row = rows[-1], [i]
        for j, y in enumerate(b, 1):
            edits = min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (x != y))
            if i > 1 and j > 1 and (a[i - 2], x) == (y, b[j - 2]):
                edits = min(edits, rows[-2][j - 2] + 1)
            row.append(edits)
        rows.append(row)
    return rows[-1][-1]
