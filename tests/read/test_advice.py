"""Following a message's advice gives a table that is read and planned without a word."""

import re
from pathlib import Path

import pytest

from einsmith import targets
from einsmith.errors import InputError
from einsmith.plan.planner import Planner

_TEXT = Path(__file__).with_name("advice.txt").read_text()
CASES = [case.split("\n", 1) for case in _TEXT.split("\n\n")[1:]]
MATRIX = "%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n4\n"


@pytest.mark.parametrize(("advice", "row"), CASES, ids=[advice for advice, _ in CASES])
def test_advice_can_be_followed(tables, advice, row):
    def planned(side):
        text = re.sub(r"<<(.*?)\|(.*?)>>", side, row)
        library = tables.read(f"{tables.HEAD}strict = true\n[kernel.f]\n{text}\n")
        return Planner.of(targets.known()["portable"], library).function(library.kernels[0])

    Path("W.mtx").write_text(MATRIX)
    with pytest.raises(InputError, match=re.escape(advice)):
        planned(r"\1")
    assert planned(r"\2")
