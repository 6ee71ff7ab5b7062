import csv
import json
from functools import cache
from pathlib import Path

import pytest

from checks.harness import Checks
from helpers import HEAD


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The checks of all types and ops under a stock rule set, or under "unusual"."""

    @cache
    def build(rules):
        name = str(Path(__file__).with_name("unusual.toml")) if rules == "unusual" else rules
        table = f"{HEAD}rules = {json.dumps(name)}\n[dispatch]\n"
        return Checks(tmp_path_factory.mktemp(rules), table)

    return build


@pytest.fixture(scope="session")
def recorded(shared):
    """The rows of a file of recorded answers."""

    def read(name):
        lines = (shared / "reference" / name).read_text(encoding="utf-8").splitlines()
        if name.endswith(".jsonl"):
            return [json.loads(line) for line in lines]
        return list(csv.DictReader(lines, delimiter="\t"))

    return read
