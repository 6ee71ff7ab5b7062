"""The sizes at which kernels are tested and timed."""

from math import prod

import pytest

from einsmith.harness.cases import EDGES, cases
from einsmith.harness.timed import timed
from einsmith.read.table import read_table
from helpers import HEAD


@pytest.fixture
def row(tmp_path):
    def read(pattern, extra=""):
        text = f'{HEAD}[kernel.x]\npattern = "{pattern}"\ntypes = "f32"\n{extra}\n'
        (tmp_path / "t.toml").write_text(text)
        return read_table(tmp_path / "t.toml").rows[0]

    return read


def sizes(row):
    return [case.sizes for case in cases(row.kernel, row.members)]


def test_fixed_sizes_are_one_case_however_large(row):
    assert sizes(row("mk,kn->mn", "sizes = { m = 4096, k = 4096, n = 9 }")) == [(4096, 4096, 9)]


def test_every_letter_meets_zero_every_edge_and_a_block(row):
    found = sizes(row("mk,kn->mn"))
    for along in zip(*found, strict=True):
        assert {0, *EDGES} <= set(along)
        assert max(along) > 2048
    assert any(all(150 <= size <= 300 for size in case) for case in found)
    assert sum(sorted(case)[1] > 1024 for case in found) == 3


@pytest.mark.parametrize("pattern", ["i,i->", "ij->ji", "bmk,bkn->bmn", "abcd,cdef,fg->abeg"])
def test_work_is_bounded_yet_large_enough_for_threads(row, pattern):
    work = [prod(case) for case in sizes(row(pattern, "threads = true"))]
    assert sum(work) <= 2**28
    assert max(work) >= 2**21


def test_a_large_fixed_part_still_gets_ragged_sizes(row):
    found = sizes(row("mk,kn->mn", 'sizes = { m = 1029, k = 343, n = "?" }'))
    assert {0, 1, 7, 17, 33, 67} <= {n for _, _, n in found}
    assert sum(map(prod, found)) <= 2**28 + 2**21


def test_an_entry_gets_its_members_sizes_and_others(row):
    found = sizes(row("mk,kn->mn", "sizes = { m = [5, 301], k = 13, n = [77, 90] }"))
    assert {(m, 13, n) for m in (5, 301) for n in (77, 90)} < set(found)


def test_linked_sizes_follow_and_are_never_negative(row):
    found = sizes(row("ij,jx->ix", 'sizes = { i = "?", j = "i+1", x = "i" }'))
    assert all(j == i + 1 and x == i >= 0 for i, j, x in found)
    assert (0, 1, 0) in found


def test_timing_counts_flops_and_bounds_the_loop(row):
    huge = timed(row("mk,kn->mn").kernel, {"m": 4096, "k": 4096, "n": 4096})
    assert huge.operations == 2 * 4096**3
    assert (huge.clipped, huge.loop_share) == ({0: {"m": 1}}, 1 / 4096)
    chain = timed(row("ij,jk,lk->il", "sizes = { i = 8, j = 8, k = 8, l = 8 }").kernel, {})
    assert (chain.operations, chain.clipped) == (4 * 8**3, {})
    assert timed(row("ij->ji").kernel, {}).operations == 0
