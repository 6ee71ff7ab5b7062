"""ONNX's own tests of its operators, from Debian's libonnx-testdata."""

from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper

from einsmith.importers.onnx.model import OPERATORS
from importers.harness import Case, failures, import_content

DATA = Path("/usr/share/libonnx-testdata/data")
# The inputs that must be constants, by operator. The tests give them at run time.
FIXED = {
    **dict.fromkeys(("Reshape", "Squeeze", "Unsqueeze", "Pad", "Slice"), slice(1, None)),
    **dict.fromkeys(("Concat", "ConstantOfShape"), slice(None)),
}
# Parts of the names of the tests of what is not supported, and what the refusal says.
REFUSED = {
    "with_argmax": "only its first output",
    "identity_opt": "not a tensor",
    "identity_sequence": "not a tensor",
    "STRING": "STRING is not supported",
    "operator_concat2": "except on constants",
}
# These store bf16 as u16, as the onnx of their time had to.
UNSOUND = "BFLOAT16"

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="libonnx-testdata is not installed")


def as_case(folder, fixed=FIXED):
    model = onnx.load(folder / "model.onnx")
    graph, data = model.graph, folder / "test_data_set_0"

    def arrays(side):
        paths = sorted(data.glob(f"{side}_*.pb"))
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]

    names = [x.name for x in graph.input if x.name not in {c.name for c in graph.initializer}]
    inputs = dict(zip(names, arrays("input"), strict=True))
    for node in graph.node:
        for name in inputs.keys() & node.input[fixed.get(node.op_type, slice(0))]:
            graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
    return Case(
        folder.name, "onnx", model.SerializeToString(), [(list(inputs.values()), arrays("output"))]
    )


def supported(group):
    """The tests of a group that have only operators that einsmith takes."""
    folders = sorted(path.parent for path in (DATA / group).glob("*/model.onnx"))
    nodes = {folder: onnx.load(folder / "model.onnx").graph.node for folder in folders}
    return [x for x in folders if all(node.op_type in OPERATORS for node in nodes[x])]


def taken(group):
    return [x for x in supported(group) if not any(part in x.name for part in (*REFUSED, UNSOUND))]


@pytest.fixture
def listed(shared):
    lines = (shared / "reference" / "onnx-node-tests.tsv").read_text().splitlines()[1:]
    return [DATA / "node" / line.split("\t")[0] for line in lines]


@pytest.mark.ci
def test_the_products_as_they_are_and_with_constant_parameters(listed, tmp_path):
    fixed = dict.fromkeys(("MatMulInteger", "QLinearMatMul"), slice(1, None))
    quantised = [x for x in listed if "integer" in x.name or "qlinear" in x.name]
    cases = [*map(as_case, listed), *(as_case(folder, fixed) for folder in quantised)]
    assert failures(tmp_path, cases) == []


@pytest.mark.full
@pytest.mark.parametrize("group", ["node", "pytorch-converted", "pytorch-operator"])
def test_every_operator_that_is_taken(group, tmp_path):
    assert failures(tmp_path, list(map(as_case, taken(group)))) == []


@pytest.mark.ci
def test_the_rest_of_those_operators_is_refused(tmp_path):
    folders = [*supported("node"), *supported("pytorch-operator")]
    for part, cause in REFUSED.items():
        folder = next(x for x in folders if part in x.name)
        status, errors = import_content(tmp_path, "onnx", (folder / "model.onnx").read_bytes())
        assert status == 2
        assert cause in errors
