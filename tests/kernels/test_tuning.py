"""The trials of `einsmith tune`, the descent among them, and a build's replay of the winner."""

import re
import tomllib
from dataclasses import replace

import pytest

import helpers
from einsmith import targets
from einsmith.build import benchmark, pipeline
from einsmith.build.descent import Descent, Effort
from einsmith.build.toolchain import Toolchain
from einsmith.build.tuning import owners
from einsmith.harness.timed import timed
from einsmith.plan import format1
from einsmith.plan import planner as planning
from einsmith.plan.budgets import stack
from einsmith.plan.ir import dump
from einsmith.plan.ir.sharing import SharedRoutines
from einsmith.plan.ir.steps import routines
from einsmith.plan.search import Search
from einsmith.plan.trials import Point, Trials
from einsmith.read import tuning
from helpers import native_target, write_table
from kernels.tables import row
from schedules import planner_for

CHAIN = row("chain", "ij,jk,kl->il", i=70, j=66, k=72, l=80)
PACKED = row("packed", "mk,nk->mn", m=20, n=16, k=16)
THREADED = row("threaded", "bmk,bkn->bmn", "f32", "threads = true", b="?", m=6, n=16, k=9)
LARGE = row("large", "mk,kn->mn", m=300, n=300, k=600)
TALL = row("tall", "mk,kn->mn", m="?", n=48, k=40)
SOLVE = """
[kernel.solve]
formula = "X[i,c] = inv_spd(A)[i,j] * B[j,c]"
types = "f64"
sizes = { i = 12, j = 12, c = 4 }
"""


def trials_of(folder, rows, target="avx2", **sizes):
    """Those of each kernel."""
    library = replace(pipeline.read(write_table(folder, rows)), tuned={})
    arguments = {f"n_{letter}": size for letter, size in sizes.items()}
    return [Trials(planner_for(library, target), x, arguments) for x in library.kernels]


def at_each_node(trials, most=1):
    """The likeliest rivals at each node, with its name."""
    changes = (x for node in trials.nodes(Point()) for x in trials.of_node(node, most))
    return [(x.coordinate, trial) for x in changes if (trial := trials.at(x.applied(Point())))]


def with_other_blocks(trials):
    found = (trials.at(change.applied(Point())) for change in trials.of_blocks(Point()))
    return [x for x in found if x and x.function.body != trials.default.function.body]


def stored(folder, chosen, target="avx2"):
    """Write the tuning file for these trials, and plan the table beside it."""
    section = {
        x.function.kernel.name: {
            "kernel": tuning.description(x.function.kernel),
            **tuning.keys_of(x.choice),
        }
        for x in chosen
    }
    (folder / "t.tuning.toml").write_text(tuning.text({target: section}))
    return level_of(folder, target)


def level_of(folder, target="avx2"):
    planned = pipeline.plan(pipeline.read(folder / "t.toml"), [targets.known()[target]])
    [level] = planned.kernels.levels.values()
    return level


def is_same_code(first, second):
    shared = SharedRoutines()
    return shared.adopted(first.body) == shared.adopted(second.body)


@pytest.mark.parametrize(
    ("rows", "nodes"),
    [
        (CHAIN, [r"part1\[.*\] from .*", r"out\[i,l\] from .*part1.*"]),
        (PACKED, [r"packed1_b\[k,n\] from b\[n,k\]; k=16 n=16"]),
        (THREADED, [r"out\[b,m,n\] from a\[b,m,k\] b\[b,k,n\]; b=\? m=6 n=16 k=9"]),
        (TALL, [r"out\[m,n\] from a\[m,k\] b\[k,n\]; m<=96 n=48 k=40"]),
        (SOLVE, ["the method for inv_spd_A"]),
    ],
    ids=["stages", "packing copy", "threads", "block", "method"],
)
def test_a_build_replays_a_nested_choice(tmp_path, rows, nodes):
    [trials] = trials_of(tmp_path, rows, b=5000, m=5000)
    varied = at_each_node(trials)
    for wanted in nodes:
        [trial] = [x for node, x in varied if re.fullmatch(wanted, node)]
        level = stored(tmp_path, [trial])
        built = level.functions[trials.kernel.name]
        assert not level.notes
        assert is_same_code(built, trial.function)
        assert not is_same_code(built, trials.default.function)


def test_a_node_in_a_loop_counts_for_all_its_turns(tmp_path):
    rows = """
    [kernel.k]
    formula = "Y[a,b] = U[a,c] * V[c,b]; for t { h[i] = tanh(add(j: W[j,i] * h[j])) }"
    types = "f32"
    sizes = { t = "?", i = 24, j = 24, a = 24, b = 24, c = 24 }
    """
    for turns, first in ((2, "Y["), (500, "W[")):
        [trials] = trials_of(tmp_path, rows, t=turns)
        assert first in trials.nodes(Point())[0].text


def test_a_pin_changes_its_own_stage_alone_and_is_replayed_in_one_search(tmp_path, monkeypatch):
    [trials] = trials_of(tmp_path, CHAIN)
    trial = next(x for node, x in at_each_node(trials) if node.startswith("part1"))
    (first, second), usual = (x.function.schedule.children for x in (trial, trials.default))
    assert (first.key == usual[0].key, second.key == usual[1].key) == (False, True)

    searches, search = [], Search._by_cost
    monkeypatch.setattr(Search, "_by_cost", lambda *given: searches.append(0) or search(*given))
    level_of(tmp_path)
    untuned = len(searches)
    stored(tmp_path, [trial])
    assert len(searches) - untuned <= 1.5 * untuned


def test_a_sentence_of_format_1_applies_once_a_stage_has_another_winner(tmp_path):
    [trials] = trials_of(tmp_path, CHAIN)
    varied = (
        x for _, x in at_each_node(trials, 6) if not any(p.scale for p in x.point.pins.values())
    )
    sentence = next(
        x for trial in varied if "?" not in (x := format1.label(trial.function.schedule))
    )
    assert sentence != format1.label(trials.default.function.schedule)
    entry = {"kernel": tuning.description(trials.kernel), "plan": sentence}
    (tmp_path / "t.tuning.toml").write_text(tuning.text({"avx2": {"chain": entry}}))
    assert format1.label(level_of(tmp_path).functions["chain"].schedule) == sentence


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        (row("k", "k,k->", k=100), "f32, tiles of 1x1, k written out in 6 sums"),
        (
            row("k", "m,n->mn", "f64", m="?", n=9),
            "f64x8 along n, tiles of 4x2, overlapping tail, no sum",
        ),
        (row("k", "i,i->i", i="?"), "f32x8 across i, by shuffles, 8 of i at a time"),
    ],
    ids=["count of sums", "width", "no shuffles"],
)
def test_a_sentence_of_format_1_applies_though_costs_have_changed(tmp_path, rows, sentence):
    """Commit 22d9c55 offered these."""
    [trials] = trials_of(tmp_path, rows)
    entry = {"kernel": tuning.description(trials.kernel), "plan": sentence}
    (tmp_path / "t.tuning.toml").write_text(tuning.text({"avx512": {"k": entry}}))
    assert format1.label(level_of(tmp_path, "avx512").functions["k"].schedule) == sentence


def test_code_that_does_not_run_at_the_timed_sizes_is_not_varied(tmp_path):
    rows = row("items", "bk,k->b", b="?", k="?")
    short, long = (trials_of(tmp_path, rows, "avx512", b=100, k=k)[0] for k in (5, 500))
    assert [node.text for node in short.nodes(Point())] == ["out[b] from a[b,k] b[k]; b=? k<=8"]
    assert not any("k<=8" in node.text for node in long.nodes(Point()))


@pytest.mark.parametrize(
    "rows",
    [LARGE, row("bytes", "mk,kn->mn", "u8,i8->i32"), TALL],
    ids=["driver", "k-packed driver", "blocking"],
)
def test_a_build_replays_other_cache_blocks(tmp_path, rows):
    [trials] = trials_of(tmp_path, rows)
    found = with_other_blocks(trials)
    assert len(found) >= 2
    for trial in found:
        assert is_same_code(stored(tmp_path, [trial]).functions[trials.kernel.name], trial.function)


def test_kernels_share_just_the_routines_that_are_the_same(tmp_path):
    rows = "".join(LARGE.replace("large", name) for name in ("plain", "blocks", "tiles"))
    plain, blocks, tiles = trials_of(tmp_path, rows, "avx512")
    chosen = [with_other_blocks(blocks)[0], tiles.at(Point(scale={"registers": 0.75}))]
    level = stored(tmp_path, chosen, "avx512")
    defined = {routine.name: routine for routine, _ in level.routines}
    called = {}
    for function in (x.function for x in (plain.default, *chosen)):
        built = level.functions[function.kernel.name]
        called[function.kernel.name] = own = routines([built.body])
        assert is_same_code(built, function)
        assert all(defined[routine.name] is routine for routine in own)
    assert called["plain"][-1].name != called["blocks"][-1].name
    assert set(called["plain"]) & set(called["blocks"])


def test_no_trial_passes_max_stack(tmp_path):
    [trials] = trials_of(tmp_path, LARGE + "max_stack = 12000\n")
    wholes = (trials.at(change.applied(Point())) for change in trials.of_the_whole(3))
    found = [*filter(None, wholes), *with_other_blocks(trials)]
    assert found
    assert all(stack.expected(x.function.body, x.function.options.small) <= 12000 for x in found)


def descended(trials, seconds_of):
    descent = Descent(trials, Effort(plans=3, nodes=4), varies_blocks=False)
    while entrants := descent.entrants():
        descent.learn(entrants, [seconds_of(one.trial, descent) for one in entrants])
    return descent


def test_the_descent_joins_the_best_of_each_stage(tmp_path):
    [trials] = trials_of(tmp_path, CHAIN)
    varied = [x for node, x in at_each_node(trials, 2) if " from " in node]
    stages = [[stage.key for stage in x.function.schedule.children] for x in varied]
    usual = [stage.key for stage in trials.default.function.schedule.children]
    fastest = [[keys[n] for keys in stages if keys[n] != usual[n]][-1] for n in (0, 1)]

    def seconds_of(trial, _):
        return 10 - sum(stage.key in fastest for stage in trial.function.schedule.children)

    descent = descended(trials, seconds_of)
    assert [stage.key for stage in descent.best.function.schedule.children] == fastest
    assert (descent.seconds(trials.default), descent.seconds(descent.best)) == (10, 8)


def test_a_win_that_does_not_repeat_is_dropped(tmp_path):
    [trials] = trials_of(tmp_path, row("mm", "mk,kn->mn", m=7, n=12, k=6))
    descent = descended(trials, lambda x, now: 1 if now.rounds or x is trials.default else 0.5)
    assert descent.best is trials.default
    assert len(descent.rounds) == 2


def test_a_kernel_is_tuned_for_the_level_that_has_its_function(tmp_path):
    rows = row("bytes", "mk,kn->mn", "u8,i8->i32", m=4, n=16, k=16) + row("floats", "k,k->", k=9)
    library = pipeline.read(write_table(tmp_path, rows))
    levels = [targets.known()[name] for name in ("avx512", "avx512vnni")]
    found = owners(library, [timed(kernel, {}) for kernel in library.kernels], levels[1], levels)
    assert [[x.kernel.name for x in found[level]] for level in levels] == [["floats"], ["bytes"]]


def test_an_entry_for_an_extension_applies_though_it_uses_none_of_its_words(tmp_path):
    [trials] = trials_of(tmp_path, PACKED, "avx512vnni")
    trial = trials.at(Point(rank=1))
    stored(tmp_path, [trial], "avx512vnni")
    chosen = [targets.known()[name] for name in ("avx512", "avx512vnni")]
    levels = pipeline.plan(pipeline.read(tmp_path / "t.toml"), chosen).kernels.levels
    assert [is_same_code(levels[x].functions["packed"], trial.function) for x in chosen] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('node = "', 'node = "no ', "no such schedule"),
        (r'(node = .*strategy = ")', r"\1no ", "no such schedule"),
        ("node =", "name =", "lacks a node"),
        (r"(?s)pins = .*", "pins = 1", "not a list"),
        ("pins =", "scale = { l1 = 1e9 }\npins =", "a scale that tune does not use"),
        ("pins =", "scale = { l1 = [2] }\npins =", "a scale that tune does not use"),
        ("pins =", "scale = { lanes = 2 }\npins =", "a scale that tune does not use"),
    ],
)
def test_a_damaged_entry_is_ignored_whole(tmp_path, old, new, reason):
    [trials] = trials_of(tmp_path, PACKED)
    trial = next(x for node, x in at_each_node(trials) if node.startswith("packed"))
    stored(tmp_path, [trial])
    path = tmp_path / "t.tuning.toml"
    path.write_text(re.sub(old, new, path.read_text()))
    level = level_of(tmp_path)
    [note] = (*pipeline.read(tmp_path / "t.toml").notes, *level.notes)
    assert reason in note
    assert is_same_code(level.functions["packed"], trials.default.function)


SPY = """
#include <stdio.h>
void __real_t_k(const float *a, float *out);
void __wrap_t_k(const float *a, float *out)
{
    static int calls;
    if (++calls > 100 && calls <= 200) {
        fprintf(stderr, "%p\\n", (void *)out);
    }
    __real_t_k(a, out);
}
"""


@pytest.mark.ci
@pytest.mark.parametrize(
    ("length", "sets"), [(4, 4), pytest.param(4000, 1, marks=pytest.mark.full)]
)
def test_timed_calls_rotate_through_small_operands(tmp_path, run, length, sets):
    library = pipeline.read(write_table(tmp_path, row("k", "i->i", i=length)))
    portable, toolchain = [targets.known()["portable"]], Toolchain.from_environment()
    benchmark.build_program(library, [timed(library.kernels[0], {})], portable, toolchain, tmp_path)
    (tmp_path / "spy.c").write_text(SPY)
    run("cc", "spy.c", *tmp_path.rglob("*.o"), "-Wl,--wrap=t_k", "-lm", "-o", "spied")
    assert len(set(re.findall(r"0x\w+", run("./spied", "--no-peaks")))) == sets


@pytest.mark.ci
def test_tune_names_each_node_and_stores_what_builds_take(einsmith, tmp_path):
    target, rows = native_target(), CHAIN + "reproducible = true\n"
    said = einsmith("tune", rows, "--target", target, "--plans", "2", "--verbose")
    assert re.search(r"^  round 2, \w+\[.*\] from .*:\n  [ *] +\d+\.\d  \w", said, re.MULTILINE)
    level = level_of(tmp_path, target)
    entry = tomllib.loads((tmp_path / "t.tuning.toml").read_text())[target]["chain"]
    assert (level.functions["chain"].schedule.document, level.notes) == (entry["schedule"], [])


@pytest.mark.ci
def test_tune_refuses_schedules_that_differ_in_a_reproducible_bit(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "suited", lambda machine, _: machine)
    rows = row("dot", "mk,k->m", "f32", "reproducible = true", m=8, k=99)
    words = ("tune", "--target", native_target(), "--plans", "8")
    said = helpers.einsmith(*words, table=rows, cwd=tmp_path, in_process=True, status=1)
    assert "schedules of dot disagree" in said.stderr


@pytest.mark.parametrize(
    ("rows", "factors"),
    [
        pytest.param(PACKED + TALL + THREADED, [0.25], marks=pytest.mark.ci, id="few"),
        pytest.param(
            CHAIN
            + row("any", "mk,kn->mn")
            + row("shared", "mk,nk->mn", "f64", "threads = true")
            + "".join(row(f"k{n}", x) for n, x in enumerate(["mn->nm", "mk,k->m", "k,kn->n"]))
            + row("across", "ij,ji->ij")
            + row("items", "bij,bjk,bkl->bil", b="?", i=12, j=12, k=12, l=12),
            [0.25, 4],
            marks=pytest.mark.full,
            id="many",
        ),
    ],
)
def test_tuned_kernels_pass_their_vectors(einsmith, tmp_path, rows, factors):
    target = native_target()
    for factor in factors:
        chosen = []
        for trials in trials_of(tmp_path, rows, target):
            point = Point(scale=dict.fromkeys(("l1", "l2", "l3", "blocks"), factor))
            for change in [x for node in trials.nodes(point) for x in trials.of_node(node, 1)]:
                point = change.applied(point)
            chosen.append(trials.at(point))
        level = stored(tmp_path, filter(None, chosen), target)
        assert not level.notes, [dump.one_line(x.schedule) for x in level.functions.values()]
        assert " 0 failed" in einsmith("test", rows, "--target", target)
