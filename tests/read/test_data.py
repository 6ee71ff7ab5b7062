"""Matrix Market and .npy files, and what `constants` and `structure` make of them."""

import io
import random
from array import array
from pathlib import Path

import numpy as np
import pytest

from einsmith.errors import InputError
from einsmith.model import dtypes
from einsmith.read.data.files import DataFiles, read_array
from einsmith.read.data.npy import npy_bytes, parse_npy
from einsmith.read.data.values import all_exact, exact
from einsmith.read.inputs import input_files

BANNER = "%%MatrixMarket matrix "
CLEAN = f"{BANNER}coordinate real general\n% a note\n2 3 3\n1 1 1.5\n2 1 -1\n1 3 2e2\n"


def saved(values, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(values), version, allow_pickle=True)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def dense(data):
        (tmp_path / "a").write_bytes(data if isinstance(data, bytes) else data.encode())
        stored = read_array(tmp_path / "a")
        whole = np.zeros(stored.shape, object)
        whole.reshape(-1)[list(stored.positions)] = list(stored.values)
        return whole.tolist()

    return dense


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.upper(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("utf-16"),
        CLEAN.replace("note", "caf\xe9").encode("cp1252"),
        "\n" + CLEAN.replace("\n", "  \n\n%\n").replace(" ", "\t"),
        CLEAN.rstrip().replace("2e2", "+0.2D+03").replace("1.5", "0.15+001"),
        CLEAN.replace("3 3", "3 6") + "2 2 4\n2 2 -4\n1 2 0\n",
        f"{BANNER}array real general\n2 3\n1.5\n-1\n0\n0 200 0\n",
    ],
)
def test_a_matrix_as_people_save_it(read, data):
    assert read(data) == [[1.5, 0, 200], [-1, 0, 0]]


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        ("coordinate pattern symmetric\n2 2 3\n1 1\n2 1\n2 1", [[1, 1], [1, 0]]),
        ("coordinate integer skew-symmetric\n2 2 1\n2 1 3", [[0, -3], [3, 0]]),
        ("coordinate complex Hermitian\n2 2 2\n1 1 5 0\n2 1 1 2", [[5, 1 - 2j], [1 + 2j, 0]]),
        ("coordinate real general\n1 2 0", [[0, 0]]),
        (f"coordinate integer general\n1 1 1\n1 1 {2**63 + 1}", [[2**63 + 1]]),
        ("array real symmetric\n3 3\n1 2 3 4 5 6", [[1, 2, 3], [2, 4, 5], [3, 5, 6]]),
        ("array integer skew-symmetric\n3 3\n1 2 3", [[0, -1, -2], [1, 0, -3], [2, 3, 0]]),
        ("array complex hermitian\n2 2\n1 0\n2 3\n4 0", [[1, 2 - 3j], [2 + 3j, 4]]),
    ],
)
def test_kinds_of_matrix(read, text, matrix):
    assert read(BANNER + text) == matrix


@pytest.mark.parametrize("kind", [*"?bBhHiIqQefd", "c8", "c16"])
def test_what_numpy_saves(read, kind):
    values = np.arange(24).reshape(2, 3, 4) * (1 - 2j if "c" in kind else 1)
    for version, (end, order) in enumerate(("<C", ">F", "<F"), 1):
        typed = values.astype(end + kind, order=order)
        assert read(saved(typed, (version, 0))) == typed.tolist()
    stored = parse_npy(saved(typed))
    again = np.load(io.BytesIO(npy_bytes(stored.shape, stored.dtype, stored.values)))
    assert (again.dtype, again.tolist()) == (typed.dtype, typed.tolist())


def test_other_arrays(read):
    assert read(npy_bytes((2,), dtypes.BF16, [1.5, -(2.0**100)])) == [1.5, -(2.0**100)]
    assert read(saved(np.float32(3))) == 3
    assert read(saved(np.zeros((2, 0)))) == [[], []]
    assert read(saved([7, 8]).replace(b"(2,), } ", b"(2L,), }")) == [7, 8]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "it is empty"),
        ("1 2\n3 4\n", "a:1: it is no .npy file"),
        (CLEAN.replace("real", "float"), 'a:1: the banner has "float"'),
        (CLEAN.replace("1 3 2e2\n", ""), "truncated: it has 2 of its 3 entries"),
        (CLEAN.replace(" 2e2\n", ""), "a:6: expected an entry of 3 numbers"),
        (CLEAN + "2 2 1\n", "a:7: it has more entries"),
        (CLEAN.replace("2 1 -1", "0 1 -1"), 'a:5: the coordinate "0" is not within 1 to 2'),
        (CLEAN.replace("1.5", "1,5"), "write a decimal point"),
        (CLEAN.replace("real", "integer"), '"1.5" is no integer'),
        (CLEAN.replace("general", "symmetric"), "is square"),
        (f"{BANNER}array real general\n1000000 1000000\n1", "over the limit"),
        (f"{BANNER}array complex general\n1 2\n1 2 3", "it has 1 of its 2"),
        (saved([1.0, 2.0])[:-1], "truncated"),
        (saved([1.0, 2.0])[:30], "truncated"),
        (saved([1.0]).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }"), "over the limit"),
        (saved([None]), "pickled"),
        (saved(["text"]), "'<U4' is none of einsmith's"),
        (b"PK\3\4", ".npz"),
    ],
)
def test_faults(read, data, cause):
    with pytest.raises(InputError) as caught:
        read(data)
    assert cause in str(caught.value)


def test_rounding_is_numpys():
    rng = np.random.default_rng(1)
    ties = np.arange(2048, 4096) * 2.0 ** rng.integers(-40, 4, 2048)
    values = np.concatenate(
        [rng.normal(size=2000) * 2.0 ** rng.integers(-30, 12, 2000), ties, -ties]
    )
    values = np.concatenate([values, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [np.inf]])
    for dtype, kind in ((dtypes.F16, "f2"), (dtypes.F32, "f4")):
        wanted = values.astype(kind).tolist()
        assert [exact(x, dtype) for x in values.tolist()] == wanted
        assert list(all_exact(values.tolist(), dtype, dtypes.F64)) == wanted
    narrow = [exact(x, dtypes.BF16) for x in values.tolist()]
    assert list(all_exact(values.tolist(), dtypes.BF16, dtypes.F64)) == narrow
    # Just past a tie, which rounding twice would lose.
    assert exact(1 + 2**-8 + 2**-40, dtypes.BF16) == 1 + 2**-7
    assert list(all_exact([2**60 + 2**36 + 1], dtypes.F32, None)) == [2**60 + 2**37]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (128, "i8"),
        (-1, "u64"),
        (0.5, "i32"),
        (np.nan, "i32"),
        (2, "bool"),
        (1j, "f64"),
        (65520.0, "f16"),
        (1e39, "f32"),
        (1e39j, "c64"),
    ],
)
def test_what_a_dtype_cannot_hold(value, dtype):
    with pytest.raises(ValueError, match=f"does not fit in {dtype}"):
        all_exact([value], dtypes.BY_NAME[dtype], None)


def test_constants_and_structure(tables):
    Path("a.mtx").write_text(CLEAN.replace("1.5", "0.1").replace("-1", "1e-60"))
    Path("s.mtx").write_text(CLEAN.replace("1.5", "NaN"))
    Path("m.npy").write_bytes(saved([[True, False]]))
    Path("v.npy").write_bytes(saved([[1], [0], [3]]))
    more = (
        'sizes = { i = 2, j = 3 }\nconstants = { A = "a.mtx", B = "./a.mtx", v = "v.npy" }\n'
        'structure = { S = "s.mtx", m = "m.npy" }'
    )
    library = tables.read(tables.formula("y[] = A[i,j] * B[i,j] * S[i,j] * v[j] * m[i]", more=more))
    kernel = library.rows[0].kernel
    a, b, s, v, m = (x.known for x in kernel.operands[:5])
    assert [x.name for x in kernel.parameters] == ["S", "m", "y"]
    assert a is b
    assert (a.positions, list(a.values)) == ([0, 2], [float(np.float32(0.1)), 200])
    assert (s.positions, s.values, m.values) == ([0, 2, 3], [None, 200, -1], [None, 0])
    assert (v.shape, v.positions, v.values) == ((3,), range(3), array("f", [1, 0, 3]))
    files = {x.name for x in input_files(tables.path, library)}
    assert files >= {"a.mtx", "s.mtx", "m.npy", "v.npy"}


def test_a_file_must_suit_its_operand(tables):
    Path("a.mtx").write_text(CLEAN)
    Path("q.npy").write_bytes(saved([[1, 2], [3, 4]]))

    def error(name, sizes, types="f32", more=""):
        return tables.row_error("mk->m", types, sizes, f'constants.a = "{name}"\n{more}')

    assert error("a.mtx", "{ m = 3, k = 2 }").startswith(
        "table.toml:7: kernel.f: constants.a: a.mtx: it has the shape [2, 3], but the operand"
    )
    assert "1.5 does not fit in i32" in error("a.mtx", "{ m = 2, k = 3 }", "i32")
    assert "No such file" in error("b.mtx", "{ m = 2, k = 3 }")
    assert "not a file" in error(".", "{ m = 2, k = 3 }")
    assert "row 1, column 2" in error("q.npy", "{ m = 2, k = 2 }", more='symmetric = ["a"]')


def test_a_huge_operator_stays_sparse(tables):
    Path("a.mtx").write_text(f"{BANNER}coordinate real symmetric\n{10**9} {10**9} 1\n{10**9} 1 2\n")
    more = 'constants.a = "a.mtx"\nsymmetric = ["a"]'
    known = (
        tables.row("mk,k->m", sizes=f'{{ m = {10**9}, k = "m" }}', more=more)
        .kernel.operands[0]
        .known
    )
    assert known.positions == [10**9 - 1, 10**18 - 10**9]


@pytest.mark.parametrize(
    "seeds", [range(1000), pytest.param(range(1000, 20000), marks=pytest.mark.full)]
)
def test_mutated_files(tmp_path, seeds):
    files = [
        CLEAN.encode(),
        f"{BANNER}array complex hermitian\n2 2\n1 0\n2 3\n4 0\n".encode(),
        f"{BANNER}coordinate integer skew-symmetric\n2 2 2\n2 1 3\n2 1 3\n".encode(),
        saved(np.ones((2, 3), ">f2", order="F")),
        saved(np.ones((2, 2), "c8"), (2, 0)),
    ]
    scraps = [
        b"nan",
        b"inf",
        b"1e999",
        b"9" * 30,
        b"9" * 308,
        b"9" * 5000,
        b"\xff",
        b"\xc2\xb2",
        b"",
    ]
    scraps += [bytes([x]) for x in b"0123 \n\0-.d%(),'{\\"]
    accepted = 0
    for seed in seeds:
        rng = random.Random(seed)
        data = rng.choice(files)
        for _ in range(rng.randrange(1, 3)):
            at = rng.randrange(
                rng.choice([0, len(data) * 3 // 4, len(data) * 3 // 4]), len(data) + 1
            )
            data = data[:at] + rng.choice(scraps) + data[at + rng.choice([0, 1, 1, 1, 999]) :]
        (tmp_path / "a").unlink(missing_ok=True)  # some file systems flush what is overwritten
        (tmp_path / "a").write_bytes(data)
        try:
            shape = read_array(tmp_path / "a").shape
            known = DataFiles(tmp_path).known("a", shape, rng.choice(dtypes.ALL), seed % 2)
        except InputError as error:
            assert str(error).isprintable(), seed
            continue
        accepted += 1
        assert len(known.positions) == len(known.values), seed
        assert list(known.positions) == sorted(set(known.positions)), seed
    assert len(seeds) // 50 < accepted < len(seeds) // 2
