"""Kernels with loops give what plain Python loops give."""

from pathlib import Path

import numpy as np
import pytest

from helpers import einsmith, native_target
from loops.recurrences import ROWS
from loops.running import Built

# One of each kind, which are quick to build.
QUICK = [
    *("trajectory", "biquad", "horner", "thomas", "invariant_parts", "nested", "slices_of_a_let"),
    *(
        "overlapping",
        "gathered",
        "until_too_large",
        "a_matrix_for_each_turn",
        "filters_side_by_side",
    ),
]
OTHERS = [x for x in ROWS if x not in QUICK]


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("quick"), QUICK, native_target())


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("others"), OTHERS, native_target())


@pytest.mark.parametrize("name", QUICK)
def test_a_row_of_each_kind(quick, name):
    quick.check(name)


@pytest.mark.ci
@pytest.mark.parametrize("name", OTHERS)
def test_the_other_rows(others, name):
    others.check(name)


@pytest.mark.full
@pytest.mark.parametrize(
    "keys", ["", 'optimize = "size"', "reproducible = true", "max_stack = 8192"]
)
def test_every_row_in_plain_c_under_each_budget(tmp_path, keys):
    built = Built(tmp_path, ROWS, "portable", keys)
    for name in ROWS:
        built.check(name)


@pytest.mark.full
def test_reproducible_loops_give_the_same_bits_with_and_without_vectors(tmp_path_factory):
    names = ["biquad", "invariant_parts", "rnn", "filters_side_by_side", "implicit_steps"]
    sizes, results = {"t": 9, "e": 37}, []
    for target in ("portable", native_target()):
        built = Built(tmp_path_factory.mktemp(target), names, target, "reproducible = true")
        results.append({x: built.operands(x, sizes, np.random.default_rng(1)) for x in names})
        for name in names:
            built.call(name, results[-1][name], sizes)
    np.testing.assert_equal(*results)


@pytest.mark.full
def test_awkward_rows_pass_their_vectors(tmp_path):
    table = Path(__file__).with_name("awkward.toml")
    result = einsmith("test", table, "--target", native_target(), cwd=tmp_path)
    assert " passed, 0 failed" in result.stdout


def test_a_singular_matrix_keeps_what_earlier_turns_wrote(quick):
    def spoil(M, **_):
        M[2] *= -1

    quick.compare("a_matrix_for_each_turn", {"t": 5}, spoil)


def test_an_index_of_the_last_turn_is_checked_before_any_write(quick):
    operands = quick.operands("gathered", {"t": 6}, np.random.default_rng(1))
    operands["ids"][-1] = 4
    before = {name: x.copy() for name, x in operands.items()}
    assert quick.call("gathered", operands, {"t": 6}) == "INDEX"
    np.testing.assert_equal(operands, before)


def test_a_requirement_fails_on_nan(quick):
    def spoil(u, **_):
        u[1, 2] = np.nan

    quick.compare("until_too_large", {"t": 3}, spoil)


def test_a_scalar_of_0_drops_the_state_on_each_turn(quick):
    operands = {"c": np.array([3, np.nan, 1.0]), "z": np.zeros(()), "p": np.zeros(())}
    quick.call("horner", operands, {"t": 3})
    assert operands["p"] == 3


@pytest.mark.ci
@pytest.mark.parametrize("turns", [0, 1, 3])
def test_a_singular_invariant_is_reported_only_by_a_loop_that_turns(others, turns):
    operands = others.operands("implicit_steps", {"t": turns}, np.random.default_rng(1))
    operands["M"][:] = 0
    old = operands["x"].copy()
    assert others.call("implicit_steps", operands, {"t": turns}) == ("SINGULAR" if turns else None)
    assert (operands["x"] == old).all()


@pytest.mark.ci
def test_a_singular_item_spoils_no_other(others):
    sizes = {"e": 40}
    good = others.operands("many_implicit_steps", sizes, np.random.default_rng(1))
    bad = {name: x.copy() for name, x in good.items()}
    bad["M"][17] = 0
    assert others.call("many_implicit_steps", good, sizes) is None
    assert others.call("many_implicit_steps", bad, sizes) == "SINGULAR"
    good["x"][17] = np.nan
    np.testing.assert_allclose(bad["x"], good["x"], 1e-9)
