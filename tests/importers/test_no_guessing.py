"""What a model says is honoured, or else refused by name."""

import shlex

import numpy as np
import pytest
from onnx import TensorProto, helper

from importers import onnx_models, tflite_models
from importers.harness import DTYPES, failures, import_content, table_of


def refusal(folder, suffix, content, *flags):
    """The cause of the one refusal."""
    status, errors = import_content(folder, suffix, content, *flags)
    assert (status, errors.count("\n")) == (2, 1), errors
    return errors


def only_row(folder, suffix, content):
    (row,) = table_of(folder, suffix, content)["kernel"].values()
    return row


def buffers(folder, suffix, content, *flags):
    return [*table_of(folder, suffix, content, *flags)["program"]["invoke"]["buffers"].values()]


def ones(*shape, dtype="f4"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("dtype", "a", "b", "wanted"),
    [
        ("f4", 1, 8, 0.125),
        ("f4", 7, 2, 3.5),
        ("f4", 1, 3, np.float32(1) / np.float32(3)),
        ("f4", 0.5, 0, np.inf),
        ("f4", 0, 0, np.nan),
        ("f8", -1, 0, -np.inf),
        ("f8", 1, 3, 1 / 3),
        ("f2", 1, 3, 0.333251953125),
        ("i4", -7, 2, -3),
        ("i8", 2**62 + 3, 1, 2**62 + 3),
        ("u1", 200, 3, 66),
    ],
)
def test_a_quotient_of_constants_is_of_their_dtype(tmp_path, dtype, a, b, wanted):
    model = onnx_models.Model()
    y = model.apply("Div", np.array(a, dtype), np.array(b, dtype))
    got = np.load(tmp_path / only_row(tmp_path, "onnx", model.content(y))["constants"]["x"])
    assert got.dtype == dtype
    np.testing.assert_array_equal(got, wanted)


def test_a_quotient_of_integers_by_a_constant_zero_is_refused(tmp_path):
    """Both runtimes stop at it."""
    model, divisor, cause = onnx_models.Model(), np.array([3, 0], "i4"), "by a constant 0"
    y = model.apply("Div", ones(2, dtype="i4"), divisor)
    assert cause in refusal(tmp_path, "onnx", model.content(y))
    model = tflite_models.Model()
    y = model.apply("DIV", [model.input("i4", [2]), model.constant(divisor)], model.tensor("i4"))
    assert cause in refusal(tmp_path, "tflite", model.content(y))


def test_a_constant_is_rounded_at_each_step(tmp_path):
    def folded(model, y):
        return np.load(tmp_path / only_row(tmp_path, "onnx", model.content(y))["constants"]["x"])

    for dtype, large in (("bf16", 2**8), ("f16", 2**11), ("f32", 2**24), ("f64", 2**53)):
        model, (one, large) = onnx_models.Model(), (np.array(x, DTYPES[dtype]) for x in (1, large))
        y = model.apply("Sub", model.apply("Add", large, one), large)
        assert folded(model, model.apply("Cast", y, to=TensorProto.INT32)) == 0, dtype
    model = onnx_models.Model()
    values = np.array([1.3, 1 + 2**-8, 1 + 3 * 2**-8, -3.4e38, 1e-40, np.inf, np.nan, 0], "f4")
    y = model.apply("Cast", values, to=TensorProto.BFLOAT16)
    got = folded(model, model.apply("Cast", y, to=TensorProto.FLOAT))
    np.testing.assert_array_equal(got, values.astype(DTYPES["bf16"]).astype("f4"))


def test_an_attribute_of_f32_keeps_its_value_in_a_row_of_f64(tmp_path):
    def row(operator, **attributes):
        model = onnx_models.Model(opset=7)
        x = model.input(ones(2, 2, dtype="f8"))
        y = model.apply(operator, *[x] * (2 if operator == "Gemm" else 1), **attributes)
        return only_row(tmp_path, "onnx", model.content(y))

    tenth, large = float(np.float32(0.1)), float(np.float32(1e20))
    assert row("Pad", pads=[1, 0, 0, 0], value=0.1)["fill"] == {"x": tenth}
    assert row("Clip", min=0.1, max=1e20)["formula"].endswith(f", {tenth}, {large})")
    assert f"= {large} * " in row("Gemm", alpha=1e20)["formula"]


@pytest.mark.ci
def test_numbers_at_the_edges_give_the_runtimes_answers(tmp_path):
    model = onnx_models.Model()
    x = model.input(np.array([8, -16, 0, np.inf, -np.inf, np.nan], "f4"))
    numbers = [model.apply("Div", *np.array(pair, "f4")) for pair in ((1, 8), (0.5, 0), (0, -1))]
    outputs = [model.apply(operator, x, y) for y in numbers for operator in ("Mul", "Div")]
    outputs += (model.apply("Clip", x, *bounds) for bounds in ([ones()], [None, ones()]))
    outputs.append(model.apply("Cast", np.array([-1.5, 300, 7.9], "f4"), to=TensorProto.UINT8))
    cases = [model.case("edges", *outputs), onnx_models.listed_constants()]
    assert failures(tmp_path, cases) == []


def integers(*numbers):
    return [np.array([n]) for n in numbers]


GRID = np.array(0.5, "f4"), np.array(0, "i1")


@pytest.mark.parametrize(
    ("opset", "operator", "others", "attributes", "cause"),
    [
        (19, "Relu", [ones()], {}, "its input 1 is not supported"),
        (19, "Add", [ones(2)], {"broadcast": 1, "axis": 1}, "no attribute axis in opset 19"),
        (19, "Squeeze", [], {"axes": [0]}, "no attribute axes in opset 19"),
        (19, "GlobalMaxPool", [], {"strides": [2]}, "no attribute strides in opset 19"),
        (19, "ReduceMean", [], {"keepdims": 2}, "the attribute keepdims = 2 is not supported"),
        (19, "MaxPool", [], {"kernel_shape": [2], "ceil_mode": -1}, "ceil_mode = -1"),
        (19, "MaxPool", [], {"kernel_shape": [3], "strides": [2]}, "window of 3 does not fit"),
        (19, "Conv", [ones(1, 2, 3)], {"strides": [2]}, "window of 3 does not fit an extent of 2"),
        (21, "QuantizeLinear", GRID, {"output_dtype": TensorProto.UINT8}, "its output_dtype"),
        (21, "QuantizeLinear", [ones(2, 1)], {}, "a scale of f32[2,1] is not supported"),
        (19, "Slice", integers(1, 2**63 - 1, 2, -1), {}, "runs to the start in ONNX Runtime"),
        (19, "Slice", integers(1, 2**31 - 1, 2, -1), {}, "runs to the start in ONNX Runtime"),
    ],
)
def test_an_onnx_node_is_not_guessed_at(tmp_path, opset, operator, others, attributes, cause):
    model = onnx_models.Model(opset)
    y = model.apply(operator, model.input(ones(1, 2, 2)), *others, **attributes)
    assert cause in refusal(tmp_path, "onnx", model.content(y))


@pytest.mark.parametrize("padding", ["SAME_UPPER", "SAME_LOWER"])
def test_a_pool_draws_a_warning_just_where_the_runtime_pads_otherwise(tmp_path, padding):
    """Each is an extent, a window's size, its stride and its dilation."""
    warned = []
    for axis in (6, 3, 2, 1), (6, 1, 1, 2), (5, 3, 2, 2), (6, 1, 3, 1), (8, 1, 4, 1):
        model, (extent, *window) = onnx_models.Model(), axis
        names = "kernel_shape", "strides", "dilations"
        attributes = {name: [n] for name, n in zip(names, window, strict=True)}
        x = np.arange(extent, dtype="f4").reshape(1, 1, -1)
        y = model.apply("AveragePool", x, auto_pad=padding, **attributes)
        status, errors = import_content(tmp_path, "onnx", model.content(y))
        got, want = np.load(tmp_path / "nav.copy1.x.npy"), model.run(y)[0].reshape(-1)
        assert (status, len(got)) == (0, -(-extent // window[1]))
        warned.append('warning: node 0 ("v0"): AveragePool: ONNX Runtime places' in errors)
        assert warned[-1] != np.array_equal(got, want), axis
    assert warned == [False, False, True, padding == "SAME_UPPER", True]


def test_an_attribute_that_is_missing_or_repeated_is_refused(tmp_path):
    model = onnx_models.Model()
    y = model.apply("Concat", ones(2, 2), ones(2, 2))
    assert "it lacks its attribute axis" in refusal(tmp_path, "onnx", model.content(y))
    model.nodes[0].attribute.extend(helper.make_attribute("axis", n) for n in (0, 1))
    assert "the attribute axis twice" in refusal(tmp_path, "onnx", model.content(y))


def test_an_onnx_constant_that_is_stored_in_an_unknown_way_is_refused(tmp_path):
    def changed(change):
        model = onnx_models.Model()
        proto = model.proto(model.apply("Relu", ones(2)))
        change(proto.graph, proto.graph.initializer[0])
        return refusal(tmp_path, "onnx", proto.SerializeToString())

    def packed(_, tensor):
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="compression", value="zip")

    def sparse(graph, _):
        graph.sparse_initializer.add(values=graph.initializer.pop(), dims=[9])

    assert "external data compression is not supported" in changed(packed)
    assert '"c0" is sparse' in changed(sparse)
    assert "is in segments" in changed(lambda _, tensor: setattr(tensor.segment, "end", 1))


def declaring(where, shape, kind=TensorProto.FLOAT, given=(4, 3)):
    """Two transposes of f32[4,3], with a declaration for the value between them or after them."""
    model = onnx_models.Model()
    between = model.apply("Transpose", model.input(ones(4, 3), given))
    proto = model.proto(model.apply("Transpose", between))
    if where == "between":
        proto.graph.value_info.append(helper.make_tensor_value_info(between, kind, shape))
    else:
        proto.graph.output[0].type.CopyFrom(helper.make_tensor_type_proto(kind, shape))
    return proto.SerializeToString()


@pytest.mark.parametrize(
    ("where", "shape", "kind", "cause"),
    [
        ("after", [3, 4], TensorProto.FLOAT, '"v1" is declared as f32[3,4], but is f32[4,3]'),
        ("after", [1, 3], TensorProto.FLOAT, "is declared as f32[1,3], but is f32[4,3]"),
        ("after", ["N", 3, None], TensorProto.FLOAT, "is declared as f32[N,3,?], but is f32[4,3]"),
        ("after", None, TensorProto.STRING, "the type STRING is not supported"),
        ("between", [4, 3], TensorProto.FLOAT, 'Transpose: "v0" is declared as f32[4,3], but is'),
        ("between", None, TensorProto.DOUBLE, "is declared as f64, but is f32[3,4]"),
    ],
)
def test_an_onnx_value_must_be_as_declared(tmp_path, where, shape, kind, cause):
    assert cause in refusal(tmp_path, "onnx", declaring(where, shape, kind))


def test_a_declaration_that_is_often_stale_draws_a_warning(tmp_path):
    def warning(shape):
        content = declaring("after", shape, given=("N", 3))
        status, errors = import_content(tmp_path, "onnx", content, "--batch=4")
        assert status == 0
        return errors.partition("model.onnx: warning: ")[2]

    assert not any(map(warning, (["N", 3], ["other", None], [4, -1], None)))
    assert warning([1, 3]) == '"v1" is declared as f32[1,3], but is f32[4,3]\n'
    assert warning(["N", "N"]) == '"v1" is declared as f32[N,N], but is f32[4,3]\n'
    assert warning([]) == '"v1" is declared as f32[], but is f32[4,3]\n'


def test_an_onnx_extent_with_no_symbol_takes_a_flag(tmp_path):
    content = declaring("after", None, given=(4, None))
    assert "fix it with --size input0.1=N" in refusal(tmp_path, "onnx", content)
    assert buffers(tmp_path, "onnx", content, "--size=input0.1=5") == ["f32[4,5]"] * 2


def test_the_flag_for_a_symbol_can_be_pasted_into_a_shell(tmp_path):
    content = declaring("after", None, given=(4, "(past + 1)//2"))
    advice = refusal(tmp_path, "onnx", content).partition("fix it with ")[2]
    flags = shlex.split(advice.replace("=N", "=5"))
    assert buffers(tmp_path, "onnx", content, *flags) == ["f32[4,5]"] * 2


@pytest.mark.parametrize("mark", ["?", "*", "-1", "None"])
def test_a_placeholder_is_no_symbol_unless_a_flag_names_it(tmp_path, mark):
    content = declaring("after", [mark, mark], given=(mark, mark))
    assert "--size input0.1=N" in refusal(tmp_path, "onnx", content, "--batch=2")
    assert buffers(tmp_path, "onnx", content, "--batch=2", "--size=input0.1=5") == ["f32[2,5]"] * 2
    assert buffers(tmp_path, "onnx", content, f"--size={mark}=3") == ["f32[3,3]"] * 2


def pooling(given, made):
    """A 2x2 pool with these signatures, and placeholders for their open extents."""
    model = tflite_models.Model()
    x = model.input("f4", np.abs(given).tolist())
    y = model.tensor("f4", np.abs(made).tolist())
    for number, signature in ((x, given), (y, made)):
        model.graph.tensors[number].shapeSignature = signature if -1 in signature else None
    window = {"strideH": 2, "strideW": 2, "filterHeight": 2, "filterWidth": 2}
    return model.content(model.apply("MAX_POOL_2D", [x], y, "Pool2D", **window))


def test_an_open_tflite_extent_takes_a_flag(tmp_path):
    content = pooling([-1, -1, -1, 3], [-1, -1, -1, 3])
    sizes = "--size=input0.1=4", "--size=input0.2=6"
    cause = refusal(tmp_path, "tflite", content)
    assert "--size input0.1=N" in cause
    assert "--size input0.2=N" in cause
    assert "axis 2 is left open" in refusal(tmp_path, "tflite", content, sizes[0], "--batch=2")
    assert 'no size called "input0.3"' in refusal(tmp_path, "tflite", content, "--size=input0.3=1")
    assert buffers(tmp_path, "tflite", content, *sizes) == ["f32[1,4,6,3]", "f32[1,2,3,3]"]
    for batch in ("--batch=5", "--size=input0.0=5"):
        assert buffers(tmp_path, "tflite", content, *sizes, batch)[1] == "f32[5,2,3,3]"


def test_an_open_tflite_rank_is_refused(tmp_path):
    model = tflite_models.Model()
    x, y = model.input("f4", ()), model.tensor("f4")
    model.graph.tensors[y].hasRank = True
    content = model.content(model.apply("RELU", [x], y))
    assert "its rank is left open" in refusal(tmp_path, "tflite", content)
    model.graph.tensors[x].hasRank = True
    assert buffers(tmp_path, "tflite", model.content(y)) == ["f32[]"] * 2


def test_a_tflite_result_must_be_as_declared(tmp_path):
    cause = refusal(tmp_path, "tflite", pooling([1, 4, 4, 3], [1, 4, 4, 3]))
    assert "its result is declared as f32[1,4,4,3], but is f32[1,2,2,3]" in cause
    cause = refusal(tmp_path, "tflite", pooling([-1, 4, 4, 3], [-1, 2, 2, 4]), "--batch=2")
    assert "its result is declared as f32[?,2,2,4], but is f32[2,2,2,3]" in cause


def quantised(operator, options, grid, **settings):
    model, shape = tflite_models.Model(), (2, 2) if operator == "FULLY_CONNECTED" else (1, 1, 1, 2)
    inputs = [model.input("i1", (1, 1, 1, 2), (1, 0)), model.constant(ones(*shape), "i1", grid)]
    y = model.apply(operator, inputs, model.tensor("i1", (), (1, 0)), options, **settings)
    return model, y


DENSE = "FULLY_CONNECTED", "FullyConnected"
STRIDES = {"strideH": 1, "strideW": 1}


@pytest.mark.parametrize(
    ("node", "grid", "settings", "cause"),
    [
        (DENSE, (1, 0), {"quantizedBiasType": 4}, "quantized_bias_type = INT64 is not supported"),
        (DENSE, (1, 0), {"quantSpec": [1]}, "the option quant_spec is not supported"),
        (DENSE, ([1, 2], 3), {}, "a zero point other than 0"),
        (("DEPTHWISE_CONV_2D", "DepthwiseConv2D"), (1, 3), STRIDES, "a zero point other than 0"),
        (("RELU", "LeakyRelu"), (1, 0), {"alpha": 0.5}, "the option alpha is not supported"),
        (("RELU", None), (1, 0), {}, "its input 1 is not supported"),
        (("PACK", "Pack"), (1, 0), {"valuesCount": 3}, "its values_count is 3"),
    ],
)
def test_a_tflite_node_is_not_guessed_at(tmp_path, node, grid, settings, cause):
    model, y = quantised(*node, grid, **settings)
    assert cause in refusal(tmp_path, "tflite", model.content(y))


def test_requantising_along_an_axis_is_refused(tmp_path):
    """The interpreter's kernel takes such a tensor's scale for 0."""
    for given, made in ((0.5, [1, 2]), ([1, 2], 0.5)):
        model = tflite_models.Model()
        x, y = model.input("i1", [2], (given, 0)), model.tensor("i1", [2], (made, 0))
        content = model.content(model.apply("QUANTIZE", [x], y))
        assert "requantising with scales along an axis" in refusal(tmp_path, "tflite", content)


def test_options_that_change_nothing_are_taken(tmp_path):
    plain, y = quantised(*DENSE, (1, 3))
    full, _ = quantised(*DENSE, (1, 3), asymmetricQuantizeInputs=True, quantizedBiasType=2)
    assert table_of(tmp_path, "tflite", full.content(y)) == table_of(
        tmp_path, "tflite", plain.content(y)
    )


def test_a_field_that_is_never_read_is_refused(tmp_path):
    model, y = quantised(*DENSE, (1, 0))
    model.graph.operators[0].intermediates = [0]
    assert "intermediates is not supported" in refusal(tmp_path, "tflite", model.content(y))
    model, y = quantised(*DENSE, (1, 0))
    model.graph.tensors[1].externalBuffer = 1
    assert "unsupported field external_buffer" in refusal(tmp_path, "tflite", model.content(y))


def test_an_option_newer_than_the_installed_schema_is_refused(tmp_path):
    class Later:
        def Pack(self, builder):
            builder.StartObject(31)
            builder.PrependBoolSlot(30, True, False)
            return builder.EndObject()

    model, y = quantised(*DENSE, (1, 0))
    model.graph.operators[0].builtinOptions = Later()
    assert "the option number 30, which" in refusal(tmp_path, "tflite", model.content(y))
    model.graph.operators[0].builtinOptionsType = 250
    assert "the option table number 250" in refusal(tmp_path, "tflite", model.content(y))


def test_a_reshape_takes_its_options_over_a_shape_of_i64(tmp_path):
    for dtype in ("i4", "i8"):
        model = tflite_models.Model()
        inputs = [model.input("f4", [6]), model.constant([2, 3], dtype)]
        y = model.apply("RESHAPE", inputs, model.tensor("f4"), "Reshape", newShape=[3, 2])
        rows, columns = model.run([ones(6)], y)[0].shape
        assert buffers(tmp_path, "tflite", model.content(y))[1] == f"f32[{rows},{columns}]"


def test_strided_slices_take_what_the_interpreter_takes(tmp_path):
    """Every setting of one axis's masks, with bounds on both sides of the axis."""
    model, outputs = tflite_models.Model(), []
    x = model.constant([10, 20, 30, 40])
    for masks in np.ndindex(2, 2, 2):
        settings = dict(zip(("beginMask", "endMask", "shrinkAxisMask"), masks, strict=True))
        bounds = [(1, 3, 1), (-2, 9, 2), (9, 1, -1), (-2, -9, -2)]
        for triple in [(1, 0, 1), (-1, 9, 2), *[(9, 0, 1)] * masks[0]] if masks[2] else bounds:
            inputs = [x, *(model.constant([n]) for n in triple)]
            y = model.apply("STRIDED_SLICE", inputs, model.tensor("i4"), "StridedSlice", **settings)
            outputs.append(y)
    rows = table_of(tmp_path, "tflite", model.content(*outputs))["kernel"].values()
    got = [np.load(tmp_path / row["constants"]["x"]).reshape(-1).tolist() for row in rows]
    assert got == [want.reshape(-1).tolist() for want in model.run([], *outputs)]


def test_shrinking_an_axis_backwards_is_refused(tmp_path):
    """The interpreter leaves that result unwritten."""
    model = tflite_models.Model()
    inputs = [model.input("f4", [3]), *(model.constant([n]) for n in (1, 0, -1))]
    y = model.apply("STRIDED_SLICE", inputs, model.tensor("f4"), "StridedSlice", shrinkAxisMask=1)
    assert "with the stride -1 is not supported" in refusal(tmp_path, "tflite", model.content(y))
