"""A tile may finish in narrower vectors, and reads and writes them in the form of its widest."""

import re

import pytest

from einsmith import targets
from einsmith.model.dtypes import BY_NAME
from einsmith.targets.vocabulary import words

WIDE = [name for name, target in targets.known().items() if len(target.widths) > 1]


@pytest.mark.ci
@pytest.mark.parametrize("name", WIDE)
def test_a_conversion_is_defined_for_half_the_vector(name):
    defined = words(targets.known()[name])
    found = (re.fullmatch(r"((?:WIDEN|NARROW|PACK) \w+ (\w+)x)(\d+)", word) for word in defined)
    halves = {
        f"{stem}{int(lanes) // 2}"
        for stem, element, lanes in (match.groups() for match in found if match)
        if element in BY_NAME and BY_NAME[element].size * int(lanes) > 16
    }
    assert halves
    assert halves - defined == set()
