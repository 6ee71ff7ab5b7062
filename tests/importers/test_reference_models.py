"""The models of ../shared/reference/models give their recorded outputs."""

import json
import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from einsmith.build.anywhere import make_program, run_at
from einsmith.cli.main import main
from einsmith.paths import ROOT
from importers.harness import Case, failures, parsed_type, run_import

TINY = [f"mlperf_{name}_int8" for name in ("ad01", "kws", "ic", "vww")]


@pytest.fixture
def models(shared):
    return shared / "reference" / "models"


def recorded(folder):
    info = json.loads((folder / "info.json").read_text())

    def samples(side):
        types = [(x["file"], *parsed_type(x["type"])) for x in info[side]]
        arrays = [np.fromfile(folder / f, dtype).reshape(-1, *shape) for f, dtype, shape in types]
        return [[x[number] for x in arrays] for number in range(info["samples"])]

    pairs = list(zip(samples("inputs"), samples("outputs"), strict=True))
    model = folder / info["model"]
    return Case(folder.name, model.suffix[1:], model.read_bytes(), pairs)


def cases(models, wanted):
    names = [line.split("\t")[0] for line in (models / "index.tsv").read_text().splitlines()[1:]]
    return [recorded(models / name) for name in names if wanted(name)]


@pytest.mark.ci
def test_the_small_models(models, tmp_path):
    assert failures(tmp_path, cases(models, lambda name: "mlperf" not in name)) == []


@pytest.mark.ci
def test_the_int8_mlperf_models(models, tmp_path):
    assert failures(tmp_path, cases(models, lambda name: name in TINY)) == []


@pytest.mark.full
def test_the_float_mlperf_models(models, tmp_path):
    wanted = cases(models, lambda name: "mlperf" in name and name not in TINY)
    assert failures(tmp_path, wanted) == []


def live_peak(content):
    """The most bytes that a model's intermediates take at once, where a reshape takes none."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph, lives, same = model.subgraphs[0], {}, {}
    for step, node in enumerate(graph.operators):
        inputs, (output,) = [same.get(n, n) for n in node.inputs], node.outputs
        if (
            model.operatorCodes[node.opcodeIndex].deprecatedBuiltinCode
            == schema.BuiltinOperator.RESHAPE
        ):
            same[output] = inputs[0]
        elif output not in graph.outputs:
            lives[output] = [step, step]
        for number in lives.keys() & inputs:
            lives[number][1] = step
    return max(
        sum(
            np.prod(graph.tensors[n].shape)
            for n, (first, last) in lives.items()
            if first <= step <= last
        )
        for step in range(len(graph.operators))
    )


@pytest.mark.ci
@pytest.mark.parametrize("name", TINY)
def test_an_arena_is_within_a_tenth_of_the_live_peak(models, tmp_path, name):
    model = models / name / "model.tflite"
    assert run_import(model, tmp_path) == (0, "")
    assert (
        main(["generate", str(tmp_path / "nav.toml"), "-o", str(tmp_path), "--target", "portable"])
        == 0
    )
    found = re.search(r"#define NAV_INVOKE_ARENA_BYTES (\d+)", (tmp_path / "nav.h").read_text())
    assert 0 < int(found[1]) <= 1.1 * live_peak(model.read_bytes())


@pytest.mark.full
@pytest.mark.parametrize("name", TINY)
def test_a_cortex_m_gives_the_same_bytes(models, site_at, tmp_path, name):
    site, case = site_at("cortex-m4f"), recorded(models / name)
    assert run_import(models / name / "model.tflite", tmp_path) == (0, "")
    assert (
        main(
            ["generate", str(tmp_path / "nav.toml"), "-o", str(tmp_path), "--target", "cortex-m4f"]
        )
        == 0
    )
    ([given], [made]), *_ = case.samples
    (tmp_path / "inputs.bin").write_bytes((models / name / "input_0.bin").read_bytes())
    flags = [f"-I{tmp_path}", f"-DINPUT_BYTES={given.size}", f"-DOUTPUT_BYTES={made.size}"]
    sources = [ROOT / "tests/importers/board/main.c", *sorted(tmp_path.glob("*.c"))]
    status, output = run_at(site, make_program(site, sources, tmp_path / "main", flags), 300)
    assert (status, bytes.fromhex(output)) == (0, (models / name / "output_0.bin").read_bytes())
