"""What the planner takes out of loops, and what it keeps on the stack."""

import pytest

from einsmith.build.pipeline import read
from einsmith.plan.ir.steps import Scratch, borrowing_of, uses_threads, walk
from einsmith.plan.lower.summary import summary
from helpers import rest_in_ci, write_table
from loops.running import table_of
from schedules import Choice, planner_for


@pytest.fixture
def planned(tmp_path):
    """Plans a row of `recurrences`."""

    def function(name, keys=""):
        library = read(write_table(tmp_path, table_of([name], keys)))
        return planner_for(library, "avx2").function(library.kernels[0])

    return function


def multiplications(function, **sizes):
    return summary(function.kernel, function.schedule, sizes).operations.multiplications


def test_a_trajectory_is_never_copied(planned):
    function = planned("trajectory")
    assert not function.kernel.takes_context
    assert all(x.count <= 5 for x in walk(function.body) if isinstance(x, Scratch))
    assert multiplications(function, t=30) == 30 * 5 * 5


def test_a_turn_does_only_what_changes(planned):
    function = planned("invariant_parts")
    assert multiplications(function, t=11) - multiplications(function, t=10) == 4 * 4


def test_an_inner_loop_leaves_its_invariants_to_the_outermost_that_can_take_them(planned):
    function = planned("nested")
    assert multiplications(function, s=5, t=7) == 3 * 3 + 5 * 7 * 3 * 3


@pytest.mark.parametrize(
    "name", rest_in_ci(["implicit_steps", "implicit_steps_of_any_size"], "implicit_steps")
)
def test_an_invariant_matrix_is_factorised_outside_the_loop(planned, name):
    schedule = planned(name).schedule
    (loop,) = (x for x in schedule.tree() if x.strategy == "for")
    counts = [sum(x.title.startswith("factorise") for x in own.tree()) for own in (schedule, loop)]
    assert counts == [1, 0]


@pytest.mark.ci
def test_items_in_lanes_keep_their_cholesky_factors(planned):
    schedule = planned("many_implicit_steps").schedule
    (loop,) = (x for x in schedule.tree() if x.strategy == "for")
    assert [any("chol" in x.title for x in own.tree()) for own in (schedule, loop)] == [True, False]


@pytest.mark.ci
def test_the_inputs_of_an_rnn_go_through_one_product(planned):
    (strips,) = (x for x in planned("rnn").schedule.tree() if x.strategy == "strips")
    (loop,) = (x for x in strips.tree() if x.strategy == "for")
    assert any("x[t,i]" in x.title for x in strips.tree())
    assert not any("W" in x.title for x in loop.tree())


def test_independent_turns_need_no_loop(planned):
    assert not planned("independent_turns").schedule.uses("for")


@pytest.mark.parametrize(
    "name",
    rest_in_ci(
        ["filters_side_by_side", "many_covariances", "many_riccati"], "filters_side_by_side"
    ),
)
def test_threads_share_blocks_that_each_run_every_turn_in_lanes(planned, name):
    function = planned(name)
    turns = Choice("for", Choice("batch vectorisation", along="e"))
    assert Choice("threads", Choice("fused loop", turns, along="e")).is_in(function.schedule)
    assert uses_threads(function.body)
    assert not borrowing_of(function.body)


def test_a_temporary_as_long_as_the_loop_needs_scratch(planned):
    function = planned("thomas")
    assert function.kernel.returns_status
    assert 8000 <= borrowing_of(function.body).bytes({"t": 1000}) < 8200


def test_no_true_recurrence_draws_a_warning(tmp_path):
    rows = read(write_table(tmp_path, table_of(["trajectory", "biquad", "thomas", "filters"]))).rows
    assert not any(row.warnings for row in rows)
