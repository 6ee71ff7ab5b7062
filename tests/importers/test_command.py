"""`einsmith import`: its flags, its refusals, and what it does to its folder."""

import importlib.util
import runpy
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from einsmith.paths import ROOT
from importers import onnx_models, tflite_models
from importers.harness import import_content, run_import, table_of

HOSTILE = '../x"]\n*/ system("id"); »m4_exit $(y)\\'


def layers(count=1, name=None, shape=None):
    model = onnx_models.Model()
    x = model.input(np.ones((2, 3), "f4"), shape, name)
    for number in range(count):
        x = model.apply("MatMul", x, np.full((3, 3), number, "f4"), name=name)
    return model.proto(x)


def dense(name=None):
    model = tflite_models.Model()
    x = model.input("f4", (1, 3), name=name)
    model.graph.tensors[x].shapeSignature = [-1, 3]
    inputs = [x, model.constant(np.ones((2, 3)), "f4"), -1]
    return model.content(
        model.apply("FULLY_CONNECTED", inputs, model.tensor("f4", (1, 2), name=name))
    )


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("nav*")}


def causes(errors):
    return [line.split(": ", 1)[1] for line in errors.removeprefix("einsmith: ").splitlines()]


def test_the_checkouts_command_finds_the_packages_in_its_venv(tmp_path):
    python = shutil.which("python3", path="/usr/local/bin:/usr/bin")
    if not python or not (ROOT / ".venv").is_dir():
        pytest.skip("there is no system python3, or no .venv")
    (tmp_path / "my net.tflite").write_bytes(dense())
    command = [python, "-S", ROOT / "einsmith", "import", "my net.tflite", "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "wrote out/model.toml, with 1 row;" in done.stdout


def test_a_missing_package_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    status, errors = import_content(tmp_path, "tflite", dense())
    assert status == 2
    assert "ai-edge-litert" in errors
    assert "einsmith[tflite]" in errors


def test_a_broken_package_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "einsmith.importers.tflite.model", raising=False)
    monkeypatch.setitem(sys.modules, "einsmith.importers.tflite.file", None)
    status, errors = import_content(tmp_path, "tflite", dense())
    assert status == 2
    assert "a package for .tflite files is broken" in errors


def test_importing_again_gives_the_same_bytes_and_leaves_nothing_stale(tmp_path):
    first, second = tmp_path / "a", tmp_path / "b"
    table_of(first, "onnx", layers(3).SerializeToString())
    shutil.rmtree(first / ".einsmith")
    (first / "nav.mine.w.npy").write_bytes(b"mine")
    for folder in (first, second):
        table_of(folder, "onnx", layers(1).SerializeToString())
    assert files(first) == files(second) | {"nav.mine.w.npy": b"mine"}


def test_a_table_that_no_import_wrote_is_kept(tmp_path):
    (tmp_path / "nav.toml").write_text("# mine")
    status, errors = import_content(tmp_path, "tflite", dense())
    assert (status, files(tmp_path)) == (2, {"nav.toml": b"# mine"})
    assert "will not overwrite" in errors


@pytest.mark.parametrize("name", ["../up", "es", "math", ""])
def test_a_bad_library_name_is_refused(tmp_path, name):
    status, errors = run_import(tmp_path / "m.onnx", tmp_path / "out", name=name)
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "--name" in errors


def test_a_models_names_reach_no_key_value_or_path(tmp_path):
    for suffix, make in (("tflite", dense), ("onnx", lambda x: layers(name=x).SerializeToString())):
        plain, hostile = tmp_path / f"plain {suffix}", tmp_path / f"hostile {suffix}"
        assert table_of(hostile, suffix, make(HOSTILE)) == table_of(plain, suffix, make("x"))
        assert files(hostile).keys() == files(plain).keys()


def test_every_unsupported_tflite_node_is_named(tmp_path):
    model = tflite_models.Model()
    x = model.apply("TANH", [model.input("f4", (2, 3))], model.tensor("f4", (2, 3), name="first"))
    x = model.apply("ADD", [x, x], model.tensor("f4", (2, 3)), "Add", fusedActivationFunction=4)
    weights = model.constant(np.ones((2, 3)), "i1", (0.5, 0))
    x = model.apply("FULLY_CONNECTED", [x, weights], model.tensor("f4", (2, 2)))
    x = model.apply("RELU", [x], model.tensor("f4", (2, 2)))
    x = model.apply("CUSTOM", [x], model.tensor("f4", (2, 2), name="la\x1bst"))
    model.model.operatorCodes[-1].customCode = "Mine"
    status, errors = import_content(tmp_path, "tflite", model.content(x))
    assert (status, files(tmp_path)) == (2, {})
    assert causes(errors) == [
        'node 0 ("first"): TANH: this operator is not supported',
        'node 1 ("t2"): ADD: the fused activation TANH is not supported',
        'node 2 ("t4"): FULLY_CONNECTED: f32 inputs with quantised weights (dynamic range) are '
        "not supported",
        'node 4 ("la\\x1bst"): CUSTOM Mine: this operator is not supported',
    ]


def test_every_unsupported_onnx_node_is_named(tmp_path):
    model = onnx_models.Model()
    x = model.apply("Erf", model.input(np.ones((2, 3), "f4")), name="gelu/erf")
    x = model.apply("Relu", x, slope=2)
    x = model.apply("Reshape", x, model.input(np.array([3, 2])))
    x = model.apply("Relu", model.apply("Relu", x, domain="com.example"))
    x = model.apply("Sin", x)
    status, errors = import_content(tmp_path, "onnx", model.content(x))
    assert status == 2
    assert causes(errors) == [
        'node 0 ("gelu/erf"): Erf: this operator is not supported',
        'node 1 ("v1"): Relu: the attribute slope is not supported',
        'node 2 ("v2"): Reshape: its shape must be a constant, but is known only at run time',
        'node 3 ("v3"): com.example.Relu: this operator is not supported',
        'node 5 ("v5"): Sin: this operator is not supported',
    ]


def test_an_open_size_takes_a_flag(tmp_path):
    def buffers(suffix, content, *flags):
        return list(
            table_of(tmp_path, suffix, content, *flags)["program"]["invoke"]["buffers"].values()
        )

    content = layers(shape=["N", 3]).SerializeToString()
    assert "--batch N or --size N=N" in import_content(tmp_path, "onnx", content)[1]
    assert 'no size called "M"' in import_content(tmp_path, "onnx", content, "--size=M=2")[1]
    assert (
        buffers("onnx", content, "--batch=7")
        == buffers("onnx", content, "--size=N=7")
        == ["f32[7,3]"] * 2
    )
    assert (
        "fixes its batch"
        in import_content(tmp_path, "onnx", layers().SerializeToString(), "--batch=7")[1]
    )
    assert buffers("tflite", dense()) == ["f32[1,3]", "f32[1,2]"]
    assert buffers("tflite", dense(), "--batch=4") == ["f32[4,3]", "f32[4,2]"]


def test_external_data_comes_only_from_beside_the_model(tmp_path):
    inside, model = tmp_path / "inside", layers(2)
    table_of(inside, "onnx", model.SerializeToString())
    whole = files(inside)
    onnx.save(
        model, inside / "model.onnx", save_as_external_data=True, location="w.bin", size_threshold=0
    )
    assert run_import(inside / "model.onnx", inside) == (0, "")
    assert files(inside) == whole
    shutil.copy(inside / "w.bin", tmp_path)
    (inside / "link.bin").symlink_to(tmp_path / "w.bin")
    (inside / "short.bin").write_bytes(b"\0" * 8)
    outside = dict.fromkeys(("../w.bin", str(tmp_path / "w.bin"), "link.bin"), "outside")
    for location, cause in (outside | {"short.bin": "truncated", "none": "not a file"}).items():
        model = onnx.load(inside / "model.onnx", load_external_data=False)
        model.graph.initializer[0].external_data[0].value = location
        status, errors = import_content(inside, "onnx", model.SerializeToString())
        assert (status, files(inside)) == (2, whole)
        assert cause in errors


def test_the_examples_model_is_what_its_script_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples/import/make_model.py")
    assert onnx.load("stripes.onnx") == onnx.load(ROOT / "examples/import/stripes.onnx")
