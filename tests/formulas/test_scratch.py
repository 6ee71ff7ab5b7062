"""Temporaries beyond the stack: from the heap, from an arena, and with neither."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

from helpers import HEAD, STRICT_CFLAGS, baseline_target, einsmith, run, skip_without

ES_ERROR_MEMORY = 8
SIZE_MAX = ctypes.c_size_t(-1).value
TABLE = Path(__file__).with_name("scratch.toml")
ROWS = """
[kernel.turn]
formula = "x[i] = A[i,j] * x[j]"
types = "f64"
sizes = { i = [4, 300], j = "i" }

[kernel.four]
pattern = "pi,qj,pqrs,rk,sl->ijkl"
types = "f64"
sizes = { p = "?", q = "p", r = "p", s = "p", i = "p", j = "p", k = "p", l = "p" }

[kernel.attend]
formula = "let s[t] = K[t,d] * q[d]; o[e] = softmax(t: s[t]) * V[t,e]"
types = "f64"
sizes = { t = "?", d = 16, e = 2 }
max_stack = 4000

[program.twice]
inputs = ["A", "x"]
outputs = ["x"]
calls = ["turn(A, x, 50)", "turn(A, x, 50)"]
"""


class Context(ctypes.Structure):
    _fields_ = (
        ("arena", ctypes.c_void_p),
        ("arena_bytes", ctypes.c_size_t),
        ("parallel_for", ctypes.c_void_p),
        ("pool", ctypes.c_void_p),
        ("threads", ctypes.c_size_t),
    )


class Built:
    """A shared library of ROWS."""

    def __init__(self, folder, heap):
        options = ("-o", "out", "--shared", "--fortran", "--target", baseline_target())
        table = f"{HEAD}heap = {str(heap).lower()}\n{ROWS}"
        self.notes = einsmith(
            "build", *options, table=table, cwd=folder, CFLAGS=STRICT_CFLAGS
        ).stderr
        self.out = folder / "out"
        self.library = ctypes.CDLL(str(self.out / "libt.so"))

    def call(self, name, *arguments, result=ctypes.c_int32):
        def passed(x):
            if isinstance(x, np.ndarray):
                return ctypes.c_void_p(x.ctypes.data)
            return ctypes.c_size_t(x) if isinstance(x, int) else x

        function = self.library[f"t_{name}"]
        function.restype = result
        return function(*map(passed, arguments))

    def arena_bytes(self, name, size):
        return self.call(f"{name}_arena_bytes", size, result=ctypes.c_size_t)

    def with_arena(self, name, *arguments, short=0):
        """Call it with an arena at an odd address, outside which it must write nothing."""
        size = self.arena_bytes(name, arguments[-1]) - short
        room = np.full(size + 202, 0xFF, np.uint8)
        context = Context(room.ctypes.data + 101, size)
        status = self.call(f"{name}_with_context", ctypes.byref(context), *arguments)
        assert (room[:101] == 0xFF).all()
        assert (room[101 + size :] == 0xFF).all()
        assert (room == 0xFF).all() == bool(short or not size), "whether it left the arena unused"
        return status


@pytest.fixture(scope="module")
def with_heap(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("heap"), heap=True)


@pytest.fixture(scope="module")
def without_heap(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("bare"), heap=False)


@pytest.fixture(params=["without_heap", pytest.param("with_heap", marks=pytest.mark.ci)])
def built(request):
    return request.getfixturevalue(request.param)


def numbers(*shape):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(float)


@pytest.mark.parametrize("n", [0, 1, 4, 37, 300, 301])
def test_an_update_in_place_takes_an_arena(built, n):
    a, x = numbers(n, n), numbers(n)
    assert built.with_arena("turn", a, x, n) == 0
    assert (x == a @ numbers(n)).all()


def test_with_no_scratch_it_returns_an_error_and_writes_nothing(without_heap):
    a, x = numbers(37, 37), numbers(37)
    assert without_heap.call("turn", a, x, 37) == ES_ERROR_MEMORY
    assert without_heap.with_arena("turn", a, x, 37, short=1) == ES_ERROR_MEMORY
    for context in (None, ctypes.byref(Context())):
        assert without_heap.call("turn_with_context", context, a, x, 37) == ES_ERROR_MEMORY
    assert (x == numbers(37)).all()
    assert without_heap.call("turn", a, x, 0) == 0


@pytest.mark.ci
def test_the_heap_stands_in_for_an_arena(with_heap):
    a, x = numbers(37, 37), numbers(37)
    assert with_heap.call("turn", a, x, 37) == 0
    assert with_heap.with_arena("turn", a, x, 37, short=1) == 0
    assert (x == a @ a @ numbers(37)).all()
    assert "Large temporaries come from malloc" in (with_heap.out / "t.h").read_text()
    assert "arena" not in with_heap.notes.replace("for its arena", "")


@pytest.mark.parametrize("n", [1, 5, 11])
def test_a_long_product_is_right_with_an_arena_and_without(built, n):
    m, g = numbers(n, n), numbers(n, n, n, n)
    wanted = np.einsum("pi,qj,pqrs,rk,sl->ijkl", m, m, g, m, m, optimize=True)
    outputs = [np.full_like(g, np.nan) for _ in range(3)]
    built.call("four", m, m, g, m, m, outputs[0], n)
    built.with_arena("four", m, m, g, m, m, outputs[1], n)
    built.with_arena("four", m, m, g, m, m, outputs[2], n, short=1)
    assert all((got == wanted).all() for got in outputs)


def test_attention_is_right_with_an_arena_and_without(built):
    k, q, v = numbers(3001, 16), numbers(16) / 4, numbers(3001, 2)
    weights = np.exp(k @ q)
    for call in (built.call, built.with_arena):
        got = np.full(2, np.nan)
        call("attend", k, q, v, got, 3001)
        assert got == pytest.approx(weights @ v / weights.sum(), abs=1e-12)


def test_a_size_that_overflows_asks_for_more_than_any_arena(without_heap):
    for name, size in (("four", 1 << 22), ("four", SIZE_MAX), ("turn", SIZE_MAX // 8)):
        assert without_heap.arena_bytes(name, size) == SIZE_MAX


def test_a_program_lends_from_its_own_arena(without_heap):
    a, x = numbers(50, 50), numbers(50)
    assert without_heap.call("twice", a, x) == 0
    assert (x == a @ a @ numbers(50)).all()


def test_a_build_with_no_heap_says_what_that_costs(without_heap):
    notes = without_heap.notes
    assert re.search(r"t_turn needs scratch.* t_turn_with_context .*heap = true", notes)
    # Three products with q in place of one, and the exponentials twice.
    times = re.search(r"t_attend repeats work, and does (\S+) times.*t_attend_with_context", notes)
    assert 2.3 < float(times[1]) < 3
    assert "Never uses the heap" in (without_heap.out / "t.h").read_text()
    assert "malloc" not in run("nm", without_heap.out / "libt.a").stdout


def test_fortran_can_lend_an_arena(without_heap, tmp_path):
    skip_without("gfortran")
    (tmp_path / "main.f90").write_text("""
use, intrinsic :: iso_c_binding
use t
real(c_double) :: a(2, 2) = reshape([1, 2, 3, 4], [2, 2]), x(2) = [5, 6]
integer(c_int8_t), allocatable, target :: room(:)
type(es_context) :: context
context%arena_bytes = t_turn_arena_bytes(2_c_size_t)
allocate (room(context%arena_bytes))
context%arena = c_loc(room)
if (t_turn_with_context(context, a, x, 2_c_size_t) == 0) print *, nint(x)
end
""")
    sources = (without_heap.out / "t.f90", "main.f90", without_heap.out / "libt.a")
    run("gfortran", "-std=f2008", *sources, "-o", "main", cwd=tmp_path)
    assert run("./main", cwd=tmp_path).stdout.split() == ["17", "39"]


def test_a_generated_name_that_the_table_has_is_left_out(tmp_path):
    table = """
[kernel.f]
formula = "x[i] = A[i,j] * x[j]"
types = "i32"

[kernel.f_with_context]
pattern = "i->i"
types = "i32"
sizes = { i = 2 }
"""
    options = ("-o", ".", "--target", "portable")
    said = einsmith("build", *options, table=table, cwd=tmp_path, CFLAGS=STRICT_CFLAGS).stderr
    assert "t_f_with_context is left out" in said
    header = (tmp_path / "t.h").read_text()
    assert "size_t t_f_arena_bytes(size_t size_i);" in header
    assert "const es_context" not in header


# Each formula, and what its kernel returns. Programs depend on that, so it must never change.
UPDATES = {
    "x[i+1] = x[i+1] * a[i]": "void",
    "x[i] = x[i] / add(j: x[j])": "void",
    "x[i+1] = x[i] * a[i]": "es_status",
    "x[i+k] += x[i+k] * w[k] * a[i]": "es_status",
    "x[i] = A[i,j] * x[j]": "es_status",
}


def test_what_an_update_in_place_returns_is_settled(tmp_path):
    sizes = {"k": ", k = 3", "j": ', j = "i"'}
    table = "".join(
        f'[kernel.k{n}]\nformula = "{formula}"\ntypes = "f32"\nallow = ["recurrence"]\n'
        f'sizes = {{ i = "?"{"".join(text for x, text in sizes.items() if x in formula)} }}\n'
        for n, formula in enumerate(UPDATES)
    )
    einsmith("generate", "-o", ".", "--target", "portable", table=table, cwd=tmp_path)
    returned = re.findall(r"(\w+) t_k\d\(", (tmp_path / "t.h").read_text())
    assert returned == list(UPDATES.values())


def test_max_stack_says_how_much_work_it_repeats(tmp_path):
    table = """
[kernel.f]
formula = "let s[t] = K[t,d] * q[d]; o[e] = softmax(t: s[t]) * V[t,e]"
types = "f32"
sizes = { t = 1000, d = 4, e = 2 }
max_stack = 2000
"""
    said = einsmith("generate", "-o", ".", "--target", "portable", table=table, cwd=tmp_path).stderr
    assert re.search(r"t_f repeats work, .* to keep to max_stack = 2000", said)


@pytest.mark.parametrize(
    ("heap", "options"),
    [
        pytest.param("true", ["--only", "s[ac]*", "--target", "portable"], marks=pytest.mark.ci),
        pytest.param("true", [], marks=pytest.mark.full),
        pytest.param("false", ["--target", "portable"], marks=pytest.mark.full),
    ],
)
def test_rows_with_scratch_pass_their_vectors(tmp_path, heap, options):
    table = TABLE.read_text().replace(HEAD, f"{HEAD}heap = {heap}\n")
    said = einsmith("test", *options, table=table, cwd=tmp_path, CFLAGS=STRICT_CFLAGS).stdout
    assert " passed, 0 failed" in said
