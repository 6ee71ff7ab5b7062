"""Programs: their functions, their arenas and their errors."""

import ctypes
import random
import re
import shutil
import subprocess
from contextlib import nullcontext
from itertools import combinations

import numpy as np
import pytest

from einsmith.api.arena import Life, placed
from einsmith.errors import InputError
from einsmith.read.inputs import input_files
from einsmith.read.table import read_table

KERNELS = """
targets = ["portable"]
[kernel.dense]
pattern = "nk,k->n"
types = "f32"
sizes = { n = "?", k = 4 }
[kernel.axpy]
formula = "y[i] += alpha * x[i]"
types = "f32"
sizes = { i = 4 }
[kernel.whole]
pattern = "i->i"
types = "f32->i16"
sizes = { i = 4 }
[kernel.pick]
formula = "y[t] = x[ids[t]]"
types = { x = "f32", ids = "i16" }
sizes = { t = 4 }
shapes = { x = [4] }
"""
PROGRAM = """
[program.run]
inputs = ["x", "gain", "places", "state"]
outputs = ["hidden", "y", "state"]
buffers = { x = "f32[2,2]" }
constants = { w = "w.npy" }
calls = [
  "dense(w, x, hidden, 4)",
  "dense(a = w, b = hidden, n = 4, out = deeper)",
  "axpy(gain, hidden, deeper)",
  "axpy(-2.5, deeper, state)",
  "whole(places, ids)",
  "pick(deeper, ids, y)",
]
[program.single]
inputs = "x"
outputs = "y"
constants = { tall = "tall.npy" }
calls = "dense(tall, x, y, 12)"
"""
WEIGHTS = np.arange(16, dtype=np.float32).reshape(4, 4) % 5


def save_weights(folder):
    np.save(folder / "w.npy", WEIGHTS)
    np.save(folder / "tall.npy", np.arange(48).reshape(3, 4, 4))


@pytest.fixture(scope="module")
def folder(einsmith, tmp_path_factory):
    path = tmp_path_factory.mktemp("programs")
    save_weights(path)
    einsmith(path, "build", KERNELS + PROGRAM, "-o", "out", "--shared")
    return path


def invoke(folder, name, places, *arena):
    x, hidden, y, state = (np.array([1, -2, 3, 1], np.float32) for _ in range(4))
    places = np.array(places, np.float32)
    first, *rest = (ctypes.c_void_p(a.ctypes.data) for a in (x, places, hidden, y, state))
    function = getattr(ctypes.CDLL(str(folder / "out" / "libt.so")), name)
    return function(first, ctypes.c_float(3), *rest, *arena), x, hidden, y, state


def test_a_program_makes_its_calls_in_order(folder):
    status, x, hidden, y, state = invoke(folder, "t_run", [3, 0, 0, 2])
    deeper = WEIGHTS @ WEIGHTS @ x + 3 * WEIGHTS @ x
    assert status == 0
    np.testing.assert_array_equal([hidden, y], [WEIGHTS @ x, deeper[[3, 0, 0, 2]]])
    np.testing.assert_array_equal(state, x - 2.5 * deeper)


def test_a_constant_takes_the_dtype_and_shape_of_its_use(folder):
    x, y = np.ones(4, np.float32), np.zeros(12, np.float32)
    library = ctypes.CDLL(str(folder / "out" / "libt.so"))
    assert library.t_single(*(ctypes.c_void_p(a.ctypes.data) for a in (x, y))) == 0
    np.testing.assert_array_equal(y, np.arange(48).reshape(12, 4).sum(1))


def test_the_status_of_a_failing_kernel_is_returned(folder):
    assert invoke(folder, "t_run", [0, 0, 4, 0])[0] == 7


def test_the_callers_arena_may_have_any_alignment_and_is_not_overrun(folder):
    header = (folder / "out" / "t.h").read_text()
    size = int(re.search(r"#define T_RUN_ARENA_BYTES (\d+)", header)[1])
    expected = invoke(folder, "t_run", [3, 0, 1, 2])
    for start in range(8):
        memory = np.full(size + 16, 0xA5, np.uint8)
        arena = ctypes.c_void_p(memory.ctypes.data + start)
        np.testing.assert_equal(invoke(folder, "t_run_with_arena", [3, 0, 1, 2], arena), expected)
        assert set(memory[:start]) | set(memory[start + size :]) == {0xA5}
    assert "#define T_SINGLE_ARENA_BYTES 0\n" in header


def test_constants_are_inputs_of_the_build_and_the_heap_is_off(folder):
    library = read_table(folder / "t.toml")
    assert folder / "w.npy" in input_files(folder / "t.toml", library)
    assert not library.heap


def test_explain_lists_the_arena(einsmith, folder):
    said = einsmith(folder, "explain", KERNELS + PROGRAM, "run")
    assert "arena   27 bytes, for a peak of 24 live bytes" in said
    assert "4. axpy(-2.5, deeper, state)" in said


@pytest.mark.ci
@pytest.mark.parametrize(
    "command",
    [
        "cc -std=c11 -ffreestanding -Wconversion -Wpedantic t.c",
        "c++ -std=c++17 -x c++ t.c",
        "gfortran -std=f2008 t.f90",
    ],
)
def test_a_program_compiles_amalgamated_and_in_other_languages(einsmith, tmp_path, command):
    words = command.split()
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    save_weights(tmp_path)
    einsmith(tmp_path, "generate", KERNELS + PROGRAM, "-o", "out", "--amalgamate", "--fortran")
    assert "t_run_with_arena" in (tmp_path / "out" / words[-1]).read_text()
    subprocess.run([*words, "-c", "-Wall", "-Wextra", "-Werror"], cwd=tmp_path / "out", check=True)


@pytest.mark.parametrize(
    ("calls", "more", "cause"),
    [
        ('"dense(w, h, y, 4)"', "", "its b reads h, which no earlier call writes"),
        ('"axpy(1, x, y)"', "", "its y reads y, which no earlier call writes"),
        ('"dense(w, x, y, 4)", "dense(w, y, y, 4)"', "", "passes y as both b and out"),
        ('"dense(w, x, h, 4)"', "", "no call writes the output y"),
        ('"dense(w, x, y, 4)", "dense(w, y, x, 4)"', "", "it writes the input x"),
        ('"dense(w, x, h, 3)", "dense(w, x, y, 4)"', "", "takes 16 elements of f32, but w has 12"),
        ('"dense(w, x, y, 4)"', 'buffers = { x = "i8[4]" }', "x has 4 of i8, from buffers"),
        ('"dense(w, x, y, 4)"', 'buffers = { z = "i8[4]" }', 'no call names "z"'),
        ('"dense(w, x, y, 4)"', 'buffers = { x = "f32[n]" }', "a dtype and a shape"),
        ('"dense(w, x, y, 4)"', 'constants = { x = "x.npy" }', "x is a constant"),
        ('"dense(v, x, y, 4)"', 'constants = { v = "v.npy" }', "v.npy"),
        ('"dence(w, x, y, 4)"', "", 'did you mean "dense"?'),
        ('"dense(w, x, y)"', "", "it gives nothing for n"),
        ('"dense(w, x, y, -1)"', "", "n must be a whole number"),
        ('"dense(w, x, y, m = 1)"', "", '"m" is no parameter'),
        ('"y = dense(w, x)"', "", "with its outputs among the arguments"),
        ('"dense(w, x, y*/, 4)"', "", "its out needs a buffer"),
        ('"dense(w, x, y, 4)", "axpy(1e99, x, y)"', "", "does not fit in f32"),
        ('"whole(x, y)"', "", "no call reads the input w"),
        ("", "", "from 1 to 2,000 calls"),
        ('"dense(w, x, y, 4)"', "[program.dense]", "collides with the kernel of kernel.dense"),
        ('"dense(w, x, y, 4)"', "[program.P]", "T_P_ARENA_BYTES"),
        ('"dense(w, x, y, 4)"', "[program.p_with_arena]", "second entry of program.p"),
    ],
)
def test_a_wrong_program_is_refused_with_its_place_and_cause(tmp_path, calls, more, cause):
    program = f'[program.p]\ninputs = ["w", "x"]\noutputs = ["y"]\ncalls = [{calls}]\n{more}'
    (tmp_path / "t.toml").write_text('[library]\nname = "t"' + KERNELS + program)
    with pytest.raises(InputError, match=rf"t.toml:2\d: program.\w+: .*{re.escape(cause)}"):
        read_table(tmp_path / "t.toml")


@pytest.mark.parametrize("reach", [1, 3, 8])
def test_an_arena_is_near_its_peak_and_live_buffers_never_overlap(reach):
    """Chains, and networks in which a buffer is read up to `reach` calls later."""
    draw = random.Random(reach)
    for _ in range(5):
        lives = tuple(
            Life(4 * draw.randint(1, 9000), 4, n, n + draw.choice([1, draw.randint(1, reach)]))
            for n in range(40)
        )
        offsets, peak = placed(lives)
        assert peak == max(sum(x.size for x in lives if x.first <= n <= x.last) for n in range(50))
        for (a, at), (b, other) in combinations(zip(lives, offsets, strict=True), 2):
            assert a.last < b.first or at + a.size <= other or other + b.size <= at
        assert all(offset % 4 == 0 for offset in offsets)
        assert max(at + x.size for x, at in zip(lives, offsets, strict=True)) <= 1.05 * peak


def test_a_buffer_may_not_hide_a_function(tmp_path):
    program = '[program.go]\ninputs = "whole"\noutputs = "y"\ncalls = "whole(whole, y)"'
    (tmp_path / "t.toml").write_text('[library]\nname = "p"' + KERNELS + program)
    with pytest.raises(InputError, match="p_whole, which hides that function"):
        read_table(tmp_path / "t.toml")


@pytest.mark.parametrize(
    ("formula", "turns", "is_read"),
    [
        ("for t { y[t] = x[t] + a[k] * y[t-1-k] }", 4, False),
        ("for t reversed { let z[] = a[k] * y[t+1+k]; y[t] = z[] + x[t] }", 4, False),
        ("for t { y[t] = x[t] - add(k in 0..t: a[k] * y[k]) }", 4, False),
        ("for t { y[t] = x[t] + a[k] * y[t-1-k] }", 0, False),
        ("for t { y[t] = x[t] + a[k] * y[t-k] }", 4, True),
        ("for t { y[t] = x[t] + a[k] * y[t-1+k] }", 4, True),
        ("for t reversed { y[t] = x[t] + a[k] * y[t-1-k] }", 4, True),
        ("for t { y[t] = x[t] - add(k in 0..t+1: a[k] * y[k]) }", 4, True),
        ("for t { y[] = x[t] * a[k] }", 4, False),
        ("for t { y[] = x[t] * a[k] }", 0, True),
    ],
)
def test_a_loop_needs_its_old_output_unless_earlier_turns_write_it(
    tmp_path, formula, turns, is_read
):
    keys = 'sizes = { t = "?", k = "t" }\n' + "fill.y = 0" * (
        "y[t-" in formula or "y[t+" in formula
    )
    (tmp_path / "t.toml").write_text(f"""
[library]
name = "t"
[kernel.sweep]
formula = "{formula}"
types = "f32"
{keys}
[program.p]
inputs = ["x", "a"]
outputs = ["y"]
calls = ["sweep(x = x, a = a, y = y, t = {turns})"]
""")
    with pytest.raises(InputError, match="its y reads y") if is_read else nullcontext():
        read_table(tmp_path / "t.toml")
