"""Seeded random models, and chosen ones, give what ONNX Runtime gives."""

import numpy as np
import pytest

from importers.harness import failures
from importers.onnx_models import Model


class Chain:
    """A model that grows by one step at a time, each on the result before, which has four axes."""

    def __init__(self, seed):
        self.random, self.steps = np.random.default_rng(seed), []
        self.model = Model((11, 13, 19)[seed % 3])
        self.shape = (self.pick(1, 2), self.pick(1, 4), self.pick(4, 6), self.pick(4, 6))
        self.last = self.model.input(self.reals(self.shape))

    def pick(self, least, most):
        return int(self.random.integers(least, most, endpoint=True))

    def reals(self, shape):
        return np.asarray(self.random.uniform(-1, 1, shape), "f4")

    def either(self, values):
        """An input, or a constant."""
        return self.model.input(values) if self.pick(0, 1) else values

    def apply(self, operator, *others, swapped=False, **attributes):
        inputs = (*others, self.last) if swapped else (self.last, *others)
        self.last = self.model.apply(operator, *inputs, **attributes)
        self.shape = self.model.run(self.last)[0].shape
        self.steps.append(operator)

    def with_axes(self, operator, axes, since, **attributes):
        if self.model.opset >= since:
            self.apply(operator, np.array(axes), **attributes)
        else:
            self.apply(operator, axes=axes, **attributes)

    def window(self, dilates=True):
        sizes = [self.pick(1, min(n, 3)) for n in self.shape[2:]]
        found = {"kernel_shape": sizes, "strides": [self.pick(1, min(k, 2)) for k in sizes]}
        if not self.pick(0, 2):
            return found | {
                "auto_pad": str(self.random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
            }
        if dilates and min(self.shape[2:]) > 4:
            found["dilations"] = [self.pick(1, 2), self.pick(1, 2)]
        return found | {"pads": [self.pick(0, k - 1) for k in sizes * 2]}

    def kernel(self):
        window = self.window()
        groups = int(self.random.choice([g for g in range(1, 5) if self.shape[1] % g == 0]))
        shape = (groups * self.pick(1, 3), self.shape[1] // groups, *window["kernel_shape"])
        return shape, window | {"group": groups}

    def conv(self):
        shape, window = self.kernel()
        self.apply(
            "Conv",
            self.either(self.reals(shape)),
            *[self.reals(shape[0])] * self.pick(0, 1),
            **window,
        )

    def pool(self):
        averages = self.pick(0, 1)
        window = self.window(dilates=not averages or self.model.opset >= 19)
        window["ceil_mode"] = self.pick(0, 1) * ("pads" in window)
        if averages:
            self.apply("AveragePool", count_include_pad=self.pick(0, 1), **window)
        else:
            self.apply("MaxPool", **window)

    def product(self):
        batch = [self.shape[1]] * self.pick(0, 1)
        self.apply("MatMul", self.either(self.reals([*batch, self.shape[3], self.pick(1, 9)])))

    def head(self):
        """Flattened, as a classifier's last layers are."""
        self.apply("Flatten", axis=self.pick(-3, 3))
        rows, transposed = self.shape[0], self.pick(0, 1)
        weights = self.reals([self.shape[1], 4][:: -1 if transposed else 1])
        self.apply("Gemm", weights, self.reals([4]), transB=transposed, alpha=0.5)
        self.apply("Reshape", np.array([1, rows, 2, -1]))

    def binary(self):
        shape = [n if self.pick(0, 2) else 1 for n in self.shape[self.pick(0, 4) :]]
        operator = str(self.random.choice(["Add", "Sub", "Mul", "Div"]))
        swapped = operator != "Div" and self.pick(0, 1)
        self.apply(
            operator, self.either(np.asarray(self.reals(shape) + np.float32(2))), swapped=swapped
        )

    def clip(self):
        bounds = [self.either(np.array(x, "f4")) if self.pick(0, 2) else None for x in (-0.25, 0.5)]
        self.apply("Clip", *bounds)

    def relu(self):
        self.apply("Relu")

    def mean(self):
        axes = self.random.choice([1, -2, 3], self.pick(1, 2), replace=False).tolist()
        self.with_axes("ReduceMean", axes, 18, keepdims=0)
        self.with_axes("Unsqueeze", axes, 13)

    def softmax(self):
        self.apply("Softmax", axis=self.pick(-3, 3))

    def pad(self):
        mode = str(self.random.choice(["constant", "constant", "edge", "reflect"]))
        pads = [self.pick(-(n > 2), 1) * (n > 1) for n in self.shape * 2]
        pads = np.array(pads if mode == "constant" else np.abs(pads))
        self.apply("Pad", pads, np.array(self.pick(0, 1), "f4"), mode=mode)

    def transpose(self):
        self.apply("Transpose", perm=self.random.permutation(4).tolist())

    def reshape(self):
        self.apply("Reshape", np.array([0, *self.random.permutation(self.shape[1:])[:2], -1]))

    def gather(self):
        axis = self.pick(-3, 3)
        ids = self.random.integers(-self.shape[axis], self.shape[axis], self.pick(1, 4))
        self.apply("Gather", self.either(ids), axis=axis)

    def slice(self):
        bounds = [(-1, -9, -2), (self.shape[2] // 2, 9, 1), (0, 9, 2)][self.pick(0, 2)]
        self.apply("Slice", *(np.array([x]) for x in (*bounds[:2], 2, bounds[2])))

    def quantised(self, multiplies):
        """From integers on, so that no rounding of floats comes before."""
        dtype = ("u1", "i1")[self.pick(0, 1)]

        def grid(scale, count=()):
            scales = np.asarray(self.random.uniform(0.7, 1.4, count) * scale, "f4")
            return [scales, np.full(count, self.pick(-9, 9) + 128 * (dtype == "u1"), dtype)]

        given, made, per_axis = grid(0.01), grid(0.02), self.pick(0, 1) and self.model.opset > 11
        self.apply("QuantizeLinear", *given)
        shape, window = ((self.shape[3], self.pick(1, 9)), {}) if multiplies else self.kernel()
        weights = (self.random.integers(-60, 60, shape) + 128 * (dtype == "u1")).astype(dtype)
        count = [shape[multiplies]] * bool(per_axis)
        bias = [] if multiplies else [self.random.integers(-999, 999, shape[0], "i4")]
        operator = "QLinearMatMul" if multiplies else "QLinearConv"
        self.apply(operator, *given, weights, *grid(0.01, count), *made, *bias, **window)
        self.apply("DequantizeLinear", *made)


STEPS = (
    "conv pool product head binary clip relu mean softmax pad pad transpose transpose reshape "
    "gather slice"
)


def random_case(seed):
    chain = Chain(seed)
    if seed % 4 == 1:
        chain.random.choice([chain.pad, chain.transpose])()
        chain.quantised(multiplies=chain.pick(0, 1))
    results = []
    for step in chain.random.choice(STEPS.split(), 2 if seed % 4 == 1 else 5):
        getattr(chain, step)()
        results.append(chain.last)
    return chain.model.case(
        f"{seed}: {' '.join(chain.steps)}", chain.last, *results[: chain.pick(0, 1)]
    )


@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param(range(1, 14), marks=pytest.mark.ci),
        pytest.param(range(14, 54), marks=pytest.mark.full),
    ],
    ids=str,
)
def test_random_models(seeds, tmp_path):
    assert failures(tmp_path, list(map(random_case, seeds))) == []
