"""A schedule is plain data: it holds no code, and its key identifies it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from inspect import isroutine

import pytest

from einsmith.plan.ir.schedule import Schedule
from einsmith.read.table import read_table
from helpers import write_table
from kernels.strategy_rows import ROWS, save_constants
from schedules import planner_for

SCALARS = (str, bytes, int, float, complex, range, type(None))


def parts(value):
    """What a value holds, with the step of a path that leads to each."""
    if is_dataclass(value) and not isinstance(value, type):
        return [(f".{x.name}", getattr(value, x.name)) for x in fields(value)]
    if isinstance(value, Mapping):
        return [("[]", x) for item in value.items() for x in item]
    if isinstance(value, tuple | list | set | frozenset):
        return [("[]", x) for x in value]
    if isinstance(value, type):
        return []
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    return [(f".{name}", getattr(value, name, None)) for name in names]


def code_in(root):
    """The path to each function, method, partial or iterator that `root` holds, at any depth."""
    found, seen, pending = [], set(), [("", root)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, SCALARS) or id(value) in seen:
            continue
        seen.add(id(value))
        if isroutine(value) or isinstance(value, partial | Iterator):
            found.append(f"{path}: {value!r}")
        else:
            owner = f"{path} {type(value).__name__}"
            pending += [(owner + step, part) for step, part in parts(value)]
    return found


def candidates(folder, name, target):
    """For a row's first kernel, from a table and a planner that nothing has used before."""
    library = read_table(write_table(folder, ROWS[name]))
    return planner_for(library, target).candidates(library.kernels[0])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("schedules")
    save_constants(path)
    return path


@pytest.fixture(
    scope="module",
    params=["avx2", *(pytest.param(x, marks=pytest.mark.ci) for x in ("avx512vnni", "neondot"))],
)
def target(request):
    return request.param


@pytest.fixture(scope="module")
def rivals(folder, target):
    """The candidates for each row, by its name. Between them they use every strategy."""
    return {name: candidates(folder, name, target) for name in ROWS}


def test_no_schedule_holds_code(rivals):
    found = {name: code_in(schedules) for name, schedules in rivals.items()}
    assert not {name: paths for name, paths in found.items() if paths}


def test_planning_twice_gives_equal_keys(folder, target, rivals):
    for name, first in rivals.items():
        assert [x.key for x in candidates(folder, name, target)] == [x.key for x in first], name


def test_rivals_have_distinct_keys(rivals):
    assert sum(len(schedules) > 1 for schedules in rivals.values()) > 10
    for name, schedules in rivals.items():
        assert len({x.key for x in schedules}) == len(schedules), name


def test_a_key_follows_the_choices_and_nothing_else():
    def schedule(strategy="blocking", size=8, child="mirror", **others):
        return Schedule(strategy, {"size": size}, (Schedule(child),), **others)

    assert schedule(cycles=5, body=(Schedule("mirror"),)).key == schedule().key
    others = (schedule("loop"), schedule(size=9), schedule(child="identity"))
    assert schedule().key not in [x.key for x in others]


@pytest.mark.parametrize(
    "code", [parts, lambda: 0, Schedule("loop").tree, len, partial(int), (x for x in "ab")]
)
def test_the_walk_finds_code_that_lies_deep(code):
    @dataclass
    class Step:
        options: dict

    assert len(code_in(Schedule("loop", body=(Step({"later": [code]}),)).under("threads"))) == 1
