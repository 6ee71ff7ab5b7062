"""What a model's table is like, and models at the edges of what the formats allow."""

import numpy as np
import pytest

from importers.harness import failures, table_of
from importers.onnx_models import Model

RANDOM = np.random.default_rng(5)


def reals(*shape, dtype="f4"):
    return np.asarray(RANDOM.uniform(-3, 3, shape), dtype)


def formulas(tmp_path, model, *outputs):
    rows = table_of(tmp_path, "onnx", model.content(*outputs))["kernel"]
    return [row["formula"] for row in rows.values()]


def test_a_pad_a_transpose_a_bias_and_an_activation_join_their_product(tmp_path):
    model = Model()
    x = model.apply("Pad", model.input(reals(4, 3)), np.array([1, 0, 1, 0]))
    x = model.apply("MatMul", model.apply("Transpose", x), reals(6, 5))
    y = model.apply("Transpose", model.apply("Relu", model.apply("Add", x, reals(5))))
    assert formulas(tmp_path, model, y) == ["y[n,m] = max(add(k: A[k - 1, m] * B[k,n]) + b[n], 0)"]


def pads_after_products(model):
    x = model.apply("MatMul", model.input(reals(2, 3)), reals(3, 4))
    grid = np.array(0.05, "f4"), np.array(3, "i1")
    a, b = (RANDOM.integers(-99, 99, shape, "i1") for shape in ((5, 3), (3, 18)))
    q = model.apply("QLinearMatMul", model.input(a), *grid, b, *grid, np.array(0.3, "f4"), grid[1])
    return [
        model.apply("Pad", model.apply("Transpose", x), np.array([1, 0, 2, 3]), np.array(2, "f4")),
        model.apply("Pad", q, np.array([1, 2, 0, 1]), grid[1]),
    ]


def test_a_pad_joins_the_product_before_it(tmp_path):
    model = Model()
    assert formulas(tmp_path, model, *pads_after_products(model)) == [
        "y[i] = 2",
        "y[n + 1, m] = add(k: A[m,k] * B[k,n])",
        "y[i] = 3",
        "y[m + 1, n + 2] = add(k: A[m,k] * B[k,n])",
    ]


def test_a_transpose_joins_a_product_across_a_reshape(tmp_path):
    model = Model()
    x = model.apply(
        "Flatten", model.apply("Transpose", model.input(reals(1, 3, 4)), perm=[0, 2, 1])
    )
    y = model.apply("Squeeze", model.apply("MatMul", x, reals(12, 5)))
    assert formulas(tmp_path, model, y) == ["y[n] = add(k,i: A[i,k] * B[k,i,n])"]


def test_a_result_that_is_wanted_twice_is_computed_once(tmp_path):
    model = Model()
    x = model.apply("MatMul", model.input(reals(2, 3)), reals(3, 4))
    found = formulas(tmp_path, model, model.apply("Relu", x), model.apply("Mul", x, x))
    assert sum("add(" in formula for formula in found) == 1


def shapes_and_constants(model):
    """As PyTorch exports a view, and as quantisation-aware training leaves weights."""
    x, grid = model.input(reals(2, 3, 4)), (np.array([0.1, 0.2], "f4"), np.array([3, -2], "i1"))
    rows = model.apply("Gather", model.apply("Shape", x), model.apply("Constant", value_ints=[-3]))
    x = model.apply("Reshape", x, model.apply("Concat", rows, np.array([-1]), axis=0))
    weights = model.apply("QuantizeLinear", reals(2, 12), *grid, axis=0)
    weights = model.apply("Transpose", model.apply("DequantizeLinear", weights, *grid, axis=0))
    weights = model.apply("MatMul", model.apply("Div", weights, reals()), reals(2, 3))
    model.apply("Relu", x)  # which nothing reads
    return [model.apply("MatMul", x, weights)]


def test_what_is_constant_or_unused_leaves_no_row(tmp_path):
    model = Model()
    found = formulas(tmp_path, model, *shapes_and_constants(model))
    assert found == ["y[m,n] = add(k: A[m,k] * B[k,n])"]
    assert len(list(tmp_path.glob("*.npy"))) == 1


def outputs_that_need_copies(model):
    x, _ = model.input(reals(2, 3)), model.input(reals(4))
    y = model.apply("Relu", x)
    constant = model.apply("Add", reals(3), reals(2, 1))
    return [x, model.apply("Flatten", x, axis=0), y, model.apply("Identity", y), constant]


def empty_tensors(model):
    x, ids = model.input(reals(2, 0)), model.input(np.zeros(0, int))
    return [
        model.apply("Add", model.apply("MatMul", x, reals(0, 3)), reals(3)),
        model.apply("Pad", x, np.array([0, 1, 0, 1]), reals()),
        model.apply("Relu", model.apply("Transpose", x)),
        model.apply("Gather", reals(3, 2), ids),
    ]


def single_elements(model):
    x, v = model.input(reals()), model.input(reals(1, 1))
    return [
        model.apply("Sub", reals(), x),
        model.apply("Softmax", model.apply("MatMul", v, v)),
        model.apply("ReduceMean", v, keepdims=0),
        model.apply("MatMul", model.input(reals(3)), reals(3)),
    ]


def other_dtypes(model):
    outputs = []
    for dtype in ("f2", "f8", "i4", "i8"):
        x = model.input((reals(3, 4) * 9).astype(dtype))
        y = model.apply("MatMul", x, (reals(4, 2) * 3).astype(dtype))
        y = model.apply("Div", y, np.array([-3, 7], dtype))
        outputs += [
            model.apply("Clip", y, np.array(-20, dtype)),
            model.apply("ReduceMean", x, np.array([0])),
        ]
    large = model.input(np.array([2**62 + 3, -(2**61) - 1]))
    flags = model.apply("Transpose", model.input(reals(2, 3) > 0))
    return [
        *outputs,
        model.apply("Div", large, np.array(3)),
        flags,
        model.apply("Cast", flags, to=1),
    ]


def zero_points_per_axis(model):
    def drawn(*shape):
        return RANDOM.integers(0, 256, shape, "u1")

    x, image = model.input(drawn(2, 3, 5)), model.input(drawn(1, 2, 4, 4))
    return [
        model.apply("MatMulInteger", x, drawn(5, 4), drawn(), drawn(4)),
        model.apply("MatMulInteger", x, model.input(drawn(5, 4))),
        model.apply(
            "ConvInteger", image, drawn(4, 1, 3, 3), drawn(), drawn(), group=2, pads=[1] * 4
        ),
    ]


def einsums(model):
    a, b = model.input(reals(2, 1, 3, 3)), model.input(reals(1, 4, 3, 5))
    return [
        model.apply("Einsum", a, b, reals(5, 2), equation="...ij,...jk,kl->...li"),
        model.apply("Einsum", a, equation="abii->ia"),
        model.apply("Einsum", b, b, equation="aijk,aijk->"),
    ]


def blocks_and_wraps(model):
    x = model.apply("SpaceToDepth", model.input(reals(1, 2, 4, 6)), blocksize=2)
    y = model.apply("DepthToSpace", x, blocksize=2, mode="CRD")
    return [model.apply("Pad", y, np.array([2, 1, 1, 3]), None, np.array([-1, 2]), mode="wrap")]


def between_conversions(model):
    """An int8 model as quantisers write it. Its scales are powers of 2, so nothing else rounds."""

    def grid(scale, zero_point, dtype="i1"):
        return np.array(scale, "f4"), np.full(np.shape(scale), zero_point, dtype)

    def stored(x, *parameters):
        return model.apply(
            "DequantizeLinear", model.apply("QuantizeLinear", x, *parameters), *parameters
        )

    def constant(shape, axis, scale, dtype="i1"):
        scales = scale / 2.0 ** (np.arange(shape[axis]) % 2)
        values = RANDOM.integers(-99, 99, shape, dtype)
        return model.apply("DequantizeLinear", values, *grid(scales, 0, dtype), axis=axis)

    x = stored(model.input(reals(1, 2, 4, 4)), *grid(2**-5, 3))
    x = model.apply("Conv", x, constant((3, 2, 3, 3), 0, 2**-7), constant((3,), 0, 2**-12, "i4"))
    x = stored(
        model.apply("Flatten", stored(model.apply("Relu", x), *grid(2**-4, -9))), *grid(2**-4, -9)
    )
    x = model.apply("Gemm", x, constant((12, 5), 1, 2**-7), constant((5,), 0, 2**-11, "i4"))
    x = model.apply("MatMul", stored(x, *grid(2**-3, 130, "u1")), constant((5, 4), 1, 2**-7))
    x = stored(x, *grid(2**-3, 1))
    x = model.apply("Gemm", x, constant((2, 4), 0, 2**-7), constant((2,), 0, 2**-3, "i4"), transB=1)
    return [stored(x, *grid(2**-2, 0))]


def test_a_product_between_conversions_is_of_integers_if_its_bias_allows(tmp_path):
    model = Model()
    rows = table_of(tmp_path, "onnx", model.content(*between_conversions(model)))["kernel"]
    products = [row for row in rows.values() if "add(" in row["formula"]]
    assert ["scales" in row for row in products] == [True, True, True, False]


EDGES = (
    pads_after_products,
    between_conversions,
    shapes_and_constants,
    outputs_that_need_copies,
    empty_tensors,
    single_elements,
    other_dtypes,
    zero_points_per_axis,
    einsums,
    blocks_and_wraps,
)


@pytest.mark.ci
def test_models_at_the_edges_give_the_runtimes_answers(tmp_path):
    models = [Model() for _ in EDGES]
    cases = [
        model.case(edge.__name__, *edge(model)) for model, edge in zip(models, EDGES, strict=True)
    ]
    model = Model()
    x = model.input(reals(5, 3), ["batch", "width"])
    cases.append(
        model.case("symbols", model.apply("Softmax", x), flags=("--batch=5", "--size=width=3"))
    )
    assert failures(tmp_path, cases) == []
