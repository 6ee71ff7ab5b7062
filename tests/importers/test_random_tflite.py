"""Seeded random models give what the real interpreter's reference kernels give."""

import numpy as np
import pytest

from importers.harness import failures
from importers.tflite_models import Model


class Chain:
    """A model that grows by one operator at a time, each on the result before."""

    def __init__(self, seed, dtype):
        self.random, self.model, self.dtype = np.random.default_rng(seed), Model(), np.dtype(dtype)
        self.quantised, self.inputs, self.steps = dtype != "float32", [], []
        self.shape = (self.pick(1, 2), self.pick(4, 7), self.pick(4, 7), self.pick(1, 5))
        self.quantisation = self.grid(0.03)
        self.last = self.operand(self.shape, self.quantisation, constant=False)

    def pick(self, least, most):
        return int(self.random.integers(least, most, endpoint=True))

    def grid(self, scale):
        zero_point = self.pick(-20, 20) + 128 * (self.dtype == np.uint8)
        return (scale * self.random.uniform(0.7, 1.4), zero_point) if self.quantised else None

    def operand(self, shape, quantisation, constant=True, least=None):
        if self.quantised:
            limits = np.iinfo(self.dtype)
            values = self.random.integers(least or limits.min + 1, limits.max, shape, self.dtype)
        else:
            values = self.random.uniform(0.5 if least else -1, 1, shape).astype(self.dtype)
        if constant:
            return self.model.constant(values, self.dtype, quantisation)
        self.inputs.append(np.asarray(values))
        return self.model.input(self.dtype, shape, quantisation)

    def apply(self, operator, others, options=None, grid=None, swapped=False, **settings):
        self.quantisation = grid or self.quantisation
        inputs = [*others, self.last] if swapped else [self.last, *others]
        output = self.model.tensor(self.dtype, (), self.quantisation)
        self.last = self.model.apply(operator, inputs, output, options, **settings)
        self.shape = self.model.run(self.inputs, output)[0].shape
        self.model.graph.tensors[output].shape = list(self.shape)
        self.steps.append(operator)

    def rescaled(self, factor):
        return self.quantisation and self.grid(self.quantisation[0] * factor)

    def weights_and_bias(self, shape, axis):
        count, grid, bias_grid = shape[axis], None, None
        if self.quantised:
            per_axis = self.dtype == np.int8 and self.pick(0, 2)
            scales = self.random.uniform(0.005, 0.01, count if per_axis else 1).astype("f4")
            grid = (scales, 0, axis) if self.dtype == np.int8 else (scales, self.pick(100, 150))
            bias_grid = (scales * self.quantisation[0], 0)
        bias = self.random.uniform(-1, 1, count) * (999 if self.quantised else 1)
        dtype = "int32" if self.quantised else self.dtype
        return [self.operand(shape, grid), self.model.constant(bias, dtype, bias_grid)]

    def window(self):
        """Its sizes, its dilations, and the options that all windows have."""
        same, dilations = self.pick(0, 2), [self.pick(1, 2), self.pick(1, 2)]
        fitting = [(n - 1) // d + 1 for n, d in zip(self.shape[1:3], dilations, strict=True)]
        sizes = [self.pick(1, 3 if same else min(3, n)) for n in fitting]
        strides = {"strideH": self.pick(1, 2), "strideW": self.pick(1, 3)}
        options = strides | {"padding": int(not same), "fusedActivationFunction": self.pick(0, 3)}
        return sizes, {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}, options

    def conv(self):
        sizes, dilations, options = self.window()
        groups = 2 if self.shape[3] % 2 == 0 and self.pick(0, 1) else 1
        shape = (groups * self.pick(1, 5), *sizes, self.shape[3] // groups)
        others = self.weights_and_bias(shape, 0)
        self.apply("CONV_2D", others, "Conv2D", self.rescaled(2), **dilations, **options)

    def depthwise(self):
        sizes, dilations, options = self.window()
        options["depthMultiplier"] = self.pick(1, 3)
        others = self.weights_and_bias((1, *sizes, self.shape[3] * options["depthMultiplier"]), 3)
        self.apply(
            "DEPTHWISE_CONV_2D", others, "DepthwiseConv2D", self.rescaled(1), **dilations, **options
        )

    def pool(self):
        (height, width), _, options = self.window()
        operator = self.random.choice(["AVERAGE_POOL_2D", "MAX_POOL_2D"])
        self.apply(operator, [], "Pool2D", filterHeight=height, filterWidth=width, **options)

    def product(self):
        """This interpreter's int8 FULLY_CONNECTED rounds once, unlike TensorFlow 2.19's."""
        if self.dtype == np.uint8:
            self.conv()
        elif self.quantised or self.pick(0, 1):
            flags = {"adjX": bool(self.pick(0, 1)), "adjY": bool(self.pick(0, 1))}
            shape = [self.shape[2 if flags["adjX"] else 3], self.pick(1, 5)][
                :: -1 if flags["adjY"] else 1
            ]
            other = self.operand(
                [self.shape[1]] * self.pick(0, 1) + shape, self.grid(0.01), self.pick(0, 1)
            )
            self.apply("BATCH_MATMUL", [other], "BatchMatMul", self.rescaled(2), **flags)
        else:
            weights, bias = self.weights_and_bias((self.pick(1, 9), self.shape[3]), 0)
            others = [weights, bias if self.pick(0, 1) else -1]
            self.apply("FULLY_CONNECTED", others, "FullyConnected", keepNumDims=True)

    def binary(self):
        operator = str(
            self.random.choice(["ADD", "SUB", "MUL", "DIV"][: 3 if self.quantised else 4])
        )
        shape = [n if self.pick(0, 2) else 1 for n in self.shape[self.pick(0, 4) :]]
        divides = operator == "DIV"
        other = self.operand(shape, self.grid(0.02), self.pick(0, 1), least=int(divides))
        swapped, activation = not divides and self.pick(0, 1), self.pick(0, 3) * self.pick(0, 1)
        self.apply(
            operator,
            [other],
            operator.title(),
            self.rescaled(1.5),
            swapped,
            fusedActivationFunction=activation,
        )

    def mean(self):
        axes = self.random.choice([-3, 2, -1], self.pick(1, 2), replace=False)
        self.apply(
            "MEAN", [self.model.constant(axes)], "Reducer", self.rescaled(0.6), keepDims=True
        )

    def softmax(self):
        grid = self.quantised and (1 / 256, int(np.iinfo(self.dtype).min))
        self.apply("SOFTMAX", [], "Softmax", grid, beta=self.random.choice([1, 0.5]))

    def relu(self):
        self.apply(self.random.choice(["RELU", "RELU6"][: 1 + self.pick(0, 1)]), [])

    def pad(self):
        self.apply(
            "PAD", [self.model.constant(self.random.integers(0, 2, (4, 2)) * [[0], [1], [2], [1]])]
        )

    def transpose(self):
        self.apply("TRANSPOSE", [self.model.constant(self.random.permutation(4))])

    def reshape(self):
        shape = [*self.random.permutation(self.shape)[:3], -1]
        self.apply("EXPAND_DIMS", [self.model.constant(self.pick(-5, 4))])
        self.apply("RESHAPE", [self.model.constant(shape)])

    def gather(self):
        axis = self.pick(-3, 3)
        ids = self.random.integers(0, self.shape[axis], self.pick(1, 4), "int32")
        self.inputs.append(ids)
        self.apply("GATHER", [self.model.input("int32", ids.shape)], "Gather", axis=axis)

    def dilated(self):
        """As TensorFlow writes a dilated convolution."""
        pads = [[self.pick(0, 1), 0] for _ in range(2)]
        pads = [[a, (n + a) % 2] for (a, _), n in zip(pads, self.shape[1:3], strict=True)]
        self.apply("SPACE_TO_BATCH_ND", [self.model.constant([2, 2]), self.model.constant(pads)])
        self.random.choice([self.conv, self.relu])()
        crops = [[self.pick(0, 1), 0], [0, self.pick(0, 1)]]
        self.apply("BATCH_TO_SPACE_ND", [self.model.constant([2, 2]), self.model.constant(crops)])


STEPS = (
    "conv depthwise pool product binary mean softmax relu pad pad transpose transpose reshape "
    "gather dilated"
)


def random_case(seed):
    chain = Chain(seed, ("float32", "int8", "float32", "int8", "uint8")[seed % 5])
    results = []
    for step in chain.random.choice(STEPS.split(), 4):
        getattr(chain, step)()
        results.append(chain.last)
    outputs = [chain.last, *results[: chain.pick(0, 1)]]
    return chain.model.case(
        f"{seed}: {chain.dtype} {' '.join(chain.steps)}", chain.inputs, *outputs
    )


@pytest.mark.ci
def test_rarer_operators_and_types(tmp_path):
    model, random = Model(), np.random.default_rng(0)
    inputs = [random.integers(-128, 128, (1, 4, 6, 2), "i1"), random.integers(0, 3, 5, "i4")]
    x, ids = model.input("i1", (1, 4, 6, 2), (0.05, 3)), model.input("i4", [5])

    def apply(operator, inputs, stored, options=None, **settings):
        return model.apply(
            operator, inputs, model.tensor(stored[0], (), stored[1:]), options, **settings
        )

    same, ints, reals = ("i1", 0.05, 3), ["i4"], ["f4"]
    deep = apply("SPACE_TO_DEPTH", [x], same, "SpaceToDepth", blockSize=2)
    bounds = [model.constant([n]) for n in (1, 2, 1)]
    rows = apply(
        "STRIDED_SLICE",
        [apply("SHAPE", [x], ints, "Shape", outType=2), *bounds],
        ints,
        "StridedSlice",
        shrinkAxisMask=1,
    )
    shape = apply("PACK", [rows, model.constant(-1)], ints, "Pack", valuesCount=2)
    halves = apply("DEQUANTIZE", [model.constant([0.1, -3], "f2")], reals)
    outputs = [
        apply("SOFTMAX", [x], ("i2", 2**-16, -(2**15)), "Softmax", beta=1),
        apply("DEPTH_TO_SPACE", [deep], same, "DepthToSpace", blockSize=2),
        apply("QUANTIZE", [apply("RESHAPE", [deep, shape], same)], ("u1", 0.07, 100)),
        apply("MUL", [apply("DEQUANTIZE", [x], reals), halves], reals, "Mul"),
        apply("GATHER", [model.constant([7, 8, 9]), ids], ints, "Gather"),
        apply("RELU_N1_TO_1", [x], ("i1", 0.01, 0)),
    ]
    assert failures(tmp_path, [model.case("rarer", inputs, *outputs)]) == []


@pytest.mark.parametrize(
    "seeds",
    [
        range(1, 2),
        pytest.param(range(2, 17), marks=pytest.mark.ci),
        pytest.param(range(17, 67), marks=pytest.mark.full),
    ],
    ids=str,
)
def test_random_models(seeds, tmp_path):
    assert failures(tmp_path, list(map(random_case, seeds))) == []
