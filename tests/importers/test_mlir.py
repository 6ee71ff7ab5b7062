"""MLIR's linalg operations become the rows that they mean."""

import codecs
import csv
import ctypes
from pathlib import Path

import numpy as np
import pytest

from docs.manual import blocks
from einsmith.cli.main import main
from einsmith.read.table import read_table
from importers.harness import agree, built, import_content, pointers, table_of

FUNCTIONS = Path(__file__).with_name("functions.mlir").read_text()
OPS = {"addf,maximumf": ("add", "max")}


def test_the_recorded_files(shared, tmp_path, capsys):
    folder = shared / "reference" / "mlir"
    lines = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert {line["file"] for line in lines} == {path.name for path in folder.glob("*.mlir")}
    for line in lines:
        row = table_of(tmp_path, "mlir", (folder / line["file"]).read_bytes())["kernel"][
            line["function"]
        ]
        left, right, result = (line[key].split("[")[0] for key in ("left", "right", "result"))
        sizes = dict(pair.split("=") for pair in line["sizes"].split(","))
        if "subi" in line["body"]:
            assert row["formula"].startswith("out[i,k] += add(j: a[i,j] * b[j,k]) - ")
            assert row["types"] == {"a": left, "b": right, "c": "i32", "d": "i32", "out": result}
            assert list(map(str, row["sizes"].values())) == list(sizes.values())
            continue
        inputs = f"{left},{right}".replace("i", "u" if "extui" in line["body"] else "i")
        assert (row["pattern"], row["types"]) == (line["pattern"], f"{inputs}->{result}")
        assert {letter: str(size) for letter, size in row["sizes"].items()} == sizes
        assert (row.get("op", "mul"), row.get("reduce", "add")) == OPS.get(
            line["body"], ("mul", "add")
        )
        assert row["accumulate"]
        assert main(["classify", row["pattern"]]) == 0
        known = {x["predicates"] for x in lines} & {*capsys.readouterr().out.split()}
        assert known == {line["predicates"]} - {"-"}


@pytest.mark.ci
def test_functions_compute_what_they_say(tmp_path):
    rows = table_of(tmp_path, "mlir", FUNCTIONS)["kernel"]
    assert [name for name, row in rows.items() if "pattern" in row] == [
        "mapped",
        "strided",
        "paths",
        "quoted",
    ]
    library, random = built(tmp_path / "nav.toml"), np.random.default_rng(1)

    def drawn(dtype, *shapes):
        whole = np.dtype(dtype).kind in "iu"
        return [
            np.array(random.integers(0, 2**40, x) if whole else random.normal(size=x)).astype(dtype)
            for x in shapes
        ]

    def check(name, inputs, out, want, *sizes, scalars=()):
        function = getattr(library, f"nav_{name}")
        function(*pointers(inputs), *scalars, *pointers([out]), *map(ctypes.c_size_t, sizes))
        assert agree(out, np.asarray(want).astype(out.dtype)), name

    x, bias, y = drawn("f4", (5, 4), 2, (5, 2))
    check(
        "layer", [x, bias], y, np.maximum(x @ [[1, -2], [0.5, 0], [3, 1.5], [-1, 2]] + bias, 0), 5
    )
    a, c = drawn("f8", (6, 6), (6, 6))
    check("square", [a], c, c + a @ a, 6)
    a, b, c = drawn("f4", *[(3, 3)] * 3)
    check("chain", [a, b], c, c + (c + a @ b) @ b.T)
    (a, b), (c,) = drawn("u1", (4, 2), (3, 4)), drawn("i4", (2, 3))
    check("mapped", [a, b], c, c + a.T.astype(int) @ b.T)
    (a, b), (c,) = drawn("i1", (2, 3, 4), (2, 4, 5)), drawn("i4", (2, 3, 5))
    check(
        "quantised", [a, b], c, c + (a.astype(int) - 300) @ (b.astype(int) + 7), scalars=(300, -7)
    )
    a, x, y = drawn("f4", (2, 7), 6, 2)
    check("strided", [a, x], y, y + a[:, :3] @ x[::2], 7)
    a, b, c = drawn("u4", (3, 4), (4, 2), (3, 2))
    check("paths", [a, b], c, (a[:, :, None] + b).min(1))
    (a, b), (c,) = drawn("u1", (3, 4), (4, 2)), drawn("i4", (3, 2))
    check("narrow", [a, b], c, c - (a[:, :, None] * b).sum(1, int))
    a, b, c = drawn("i2", 9, 9, 9)
    check("signs", [a, b], c, np.maximum(a, b).astype("u2") // 7 - np.trunc(b / 7).astype(int))
    x, w, y = drawn("f4", 9, 3, 4)
    check("window", [x, w], y, y + np.correlate(x, w)[::2], 4, 9)
    a, b, c = drawn("f4", 5, 5, ())
    check("quoted", [a, b], c, c + a @ b)


def function(op, a, b, c, name="f"):
    a, b, c = (f"memref<{x}>" for x in (a, b, c))
    line = f"{op} ins(%a, %b : {a}, {b}) outs(%c : {c})"
    return f"func.func @{name}(%a: {a}, %b: {b}, %c: {c}) {{\n  {line}\n  return\n}}\n"


def generic(*body, name="f"):
    maps = ", ".join(f"affine_map<(i) -> ({x})>" for x in ("i", "i", ""))
    op = f'linalg.generic {{indexing_maps = [{maps}], iterator_types = ["reduction"]}}'
    lines = "\n".join(
        [" {", "^bb0(%x: f32, %y: f32, %s: f32):", *body, "linalg.yield %r : f32 }\nreturn"]
    )
    return function(op, "4xf32", "4xf32", "f32", name).replace("\n  return", lines)


@pytest.mark.parametrize(
    ("op", "shapes", "pattern", "types"),
    [
        ("matmul_unsigned", "2x3 3x4 2x4", "ab,bc->ac", "u8,u8->i32"),
        ("batch_matmul_transpose_a", "5x3x2 5x3x4 5x2x4", "abc,abd->acd", "i8,i8->i32"),
        ("batch_matmul_transpose_b", "5x2x3 5x4x3 5x2x4", "abc,adc->abd", "i8,i8->i32"),
        ("batch_mmt4d", "7x2x3x4x1 7x5x3x6x1 7x2x5x4x6", "abcde,afcge->abfdg", "i8,i8->i32"),
    ],
)
def test_the_other_named_contractions(tmp_path, op, shapes, pattern, types):
    operands = (
        f"{shape}x{x}" for shape, x in zip(shapes.split(), ("i8", "i8", "i32"), strict=True)
    )
    row = table_of(tmp_path, "mlir", function(f"linalg.{op}", *operands))["kernel"]["f"]
    assert (row["pattern"], row["types"], row["accumulate"]) == (pattern, types, True)


@pytest.mark.parametrize(("op", "order"), [("subf", "ab"), ("divf", "ba")])
def test_the_comment_has_the_signatures_order(tmp_path, op, order):
    body = f"%t = arith.{op} %y, %x : f32", "%r = arith.maximumf %s, %t : f32"
    table_of(tmp_path, "mlir", "memref.global @unused : memref<4xf32>\n" + generic(*body))
    (row,) = read_table(tmp_path / "nav.toml").rows
    assert [x.name for x in row.kernels[0].parameters] == [*order, "out"]
    listed = ", ".join(f"{x} is %{x}" for x in order)
    assert f"# {listed}, out is %c\n" in (tmp_path / "nav.toml").read_text()


def test_an_and_of_truth_values_is_their_min(tmp_path):
    text = generic("%p = arith.ori %x, %y : f32", "%r = arith.andi %p, %s : f32").replace(
        "f32", "i1"
    )
    row = table_of(tmp_path, "mlir", text)["kernel"]["f"]
    assert (row["types"], row["op"], row["reduce"]) == ("bool,bool->bool", "add", "min")


@pytest.mark.ci
def test_a_max_that_skips_nan_brings_its_rules(tmp_path):
    skips = generic("%p = arith.mulf %x, %y : f32", "%r = arith.maxnumf %s, %p : f32")
    assert table_of(tmp_path, "mlir", skips)["kernel"]["f"]["reduce"] == "max"
    a, b, c = np.array([1, np.nan, 3, 2], "f4"), np.ones(4, "f4"), np.zeros(1, "f4")
    built(tmp_path / "nav.toml").nav_f(*pointers([a, b, c]))
    assert c[0] == 3
    passes = skips.replace("maxnumf", "maximumf").replace("@f", "@g")
    assert "both skip NaN" in import_content(tmp_path, "mlir", skips + passes)[1]
    assert "rules" not in table_of(tmp_path, "mlir", passes)["library"]
    assert [path.name for path in tmp_path.glob("*.toml")] == ["nav.toml"]


def test_a_name_that_c_cannot_use_is_replaced(tmp_path):
    names = ["good", '"a b */ $(x)"', "good_check", "x.y", "good", "function6"]
    text = "".join(function("linalg.dot", "4xf32", "4xf32", "f32", name) for name in names)
    rows = list(table_of(tmp_path, "mlir", text)["kernel"])
    assert rows == ["good", *(f"function{n}" for n in range(2, 7))]


def test_every_fault_is_reported_with_its_line(tmp_path):
    text = (
        function("linalg.matmul", "2x3xf32", "4x5xf32", "2x5xf32", "sizes")
        + function("linalg.conv_1d", "4xf32", "2xf32", "3xf32", "conv")
        + function("linalg.dot", "4xi4", "4xi4", "i32", "nibbles")
        + generic(
            "%e = math.exp %x : f32", "%t = math.tanh %e : f32", "%r = arith.addf %s, %t : f32"
        )
        + generic("%r = arith.mulf %s, %x : f32", name="product")
    )
    status, errors = import_content(tmp_path, "mlir", text)
    assert status == 2
    assert [line.removeprefix(f"{tmp_path}/model.mlir:") for line in errors.splitlines()] == [
        "2: @sizes: linalg.matmul: the extents 4 and 3 must be equal",
        "6: @conv: linalg.conv_1d: this operation is not supported",
        "9: @nibbles: the type memref<4xi4> is not supported",
        "14: @f: linalg.generic: math.exp on line 16: this operation is not supported; "
        "math.tanh on line 17: this operation is not supported",
        "23: @product: linalg.generic: its body is no add, min, max or or of the output and "
        "another value",
    ]


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + FUNCTIONS.replace("\n", "\r\n").encode(),
        FUNCTIONS.encode("utf-16"),
        f"// caf\xe9\n{FUNCTIONS}".replace("  ", "\t").encode("latin-1"),
        " ".join(FUNCTIONS.splitlines()[1:]),
    ],
    ids=["windows", "utf-16", "latin-1", "one line"],
)
def test_a_file_reads_alike_however_it_is_saved(tmp_path, saved):
    assert table_of(tmp_path, "mlir", saved) == table_of(tmp_path, "mlir", FUNCTIONS)


def test_the_manuals_function_gives_the_manuals_row(tmp_path):
    listings = {block.language: block.text for block in blocks("docs/importing.md")}
    table_of(tmp_path, "mlir", listings["mlir"])
    assert (tmp_path / "nav.toml").read_text().endswith(listings["toml"])
