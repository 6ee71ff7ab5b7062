"""TensorFlow's recorded operators, each as a .tflite model of one operator."""

import json

import numpy as np
import pytest
import tomlkit

from importers.harness import Case, agree, built, failures, import_content, parsed_type, pointers
from importers.tflite_models import Model


def rows_of(shared, name):
    return [json.loads(line) for line in (shared / "reference" / name).read_text().splitlines()]


def array(tensor):
    dtype, shape = parsed_type(tensor["type"])
    numbers = [
        complex(*map(float, x)) if isinstance(x, list) else float(x) if isinstance(x, str) else x
        for x in tensor["data"]
    ]
    return np.array(numbers, dtype).reshape(shape)


def as_case(row):
    model, inputs, given = Model(), list(map(array, row["inputs"])), row["attrs"]
    numbers = [model.input(x.dtype, x.shape) for x in inputs]
    wanted = None if isinstance(row["output"], str) else [array(row["output"])]
    output = model.tensor((wanted or inputs)[0].dtype)

    def apply(operator, constants, options=None, **settings):
        return model.apply(operator, numbers + constants, output, options, **settings)

    def pairs(key):
        return model.constant(np.reshape(given[key], (-1, 2)))

    match row["op"]:
        case "pad":
            apply(
                "PADV2",
                [pairs("paddings"), model.constant(given["constant_value"], inputs[0].dtype)],
            )
        case "gather":
            apply("GATHER", [], "Gather", axis=given["axis"], batchDims=given["batch_dims"])
        case "transpose":
            apply("TRANSPOSE", [model.constant(given["perm"])])
        case "mean":
            apply("MEAN", [model.constant(given["axes"])], "Reducer", keepDims=given["keep_dims"])
        case "squeeze":
            apply("SQUEEZE", [], "Squeeze", squeezeDims=given["axes"])
        case "space_to_batch_nd":
            apply("SPACE_TO_BATCH_ND", [model.constant(given["block_shape"]), pairs("paddings")])
        case "batch_to_space_nd":
            apply("BATCH_TO_SPACE_ND", [model.constant(given["block_shape"]), pairs("crops")])
        case "matmul":
            apply("BATCH_MATMUL", [], "BatchMatMul", adjX=given["adj_x"], adjY=given["adj_y"])
    return Case(row["id"], "tflite", model.content(output), [(inputs, wanted)])


def test_the_operators_of_bad_shapes_are_refused(shared, tmp_path):
    rows = [row for row in rows_of(shared, "tf-ops.jsonl") if row["output"] == "error:shape"]
    assert rows
    for row in rows:
        status, errors = import_content(tmp_path, "tflite", as_case(row).content)
        assert status == 2
        assert errors.count("\n") == 1
        assert f": {row['op'].upper()}" in errors


@pytest.mark.ci
def test_the_other_operators_give_their_values_or_a_status(shared, tmp_path):
    rows = [row for row in rows_of(shared, "tf-ops.jsonl") if row["output"] != "error:shape"]
    assert failures(tmp_path, list(map(as_case, rows))) == []


def batch_rows(shared, is_complex):
    rows = [row for row in rows_of(shared, "tf-matmul.jsonl") if "adj_x" in row["attrs"]]
    valid = [row for row in rows if row["group"] in ("batch", "rule")]
    return [row for row in valid if row["output"]["type"].startswith("c") == is_complex]


@pytest.mark.ci
def test_the_batches_of_real_products(shared, tmp_path):
    assert failures(tmp_path, list(map(as_case, batch_rows(shared, is_complex=False)))) == []


@pytest.mark.ci
def test_the_batches_of_complex_products_as_rows(shared, tmp_path):
    """TFLite has no complex product, so these are written as a user would write them."""
    rows, kernels = batch_rows(shared, is_complex=True), {}
    for number, row in enumerate(rows):
        shape = array(row["output"]).shape
        batch, factors = "pq"[: len(shape) - 2], []
        sizes = dict(zip(batch, shape, strict=False))
        for name, x, letters, flag in zip(
            "ab", row["inputs"], ("mk", "kn"), ("adj_x", "adj_y"), strict=True
        ):
            own, letters = array(x).shape, letters[:: -1 if row["attrs"][flag] else 1]
            sizes |= zip(letters, own[-2:], strict=True)
            kept = [i for i, n in zip(batch[::-1], own[-3::-1], strict=False) if n == sizes[i]]
            element = f"{name}[{','.join([*kept[::-1], *letters])}]"
            factors.append(f"conj({element})" if row["attrs"][flag] else element)
        formula = f"y[{','.join(batch + 'mn')}] = {' * '.join(factors)}"
        kernels[f"k{number}"] = {
            "formula": formula,
            "types": row["output"]["type"].split("[")[0],
            "sizes": sizes,
        }
    (tmp_path / "t.toml").write_text(tomlkit.dumps({"library": {"name": "nav"}, "kernel": kernels}))
    library = built(tmp_path / "t.toml")
    for number, row in enumerate(rows):
        want = array(row["output"])
        arrays = [*map(array, row["inputs"]), np.zeros_like(want)]
        getattr(library, f"nav_k{number}")(*pointers(arrays))
        assert agree(arrays[-1], want), row["id"]
