"""Seeded subgraphs of constants fold to what the real runtimes compute for them."""

import os
import subprocess
import sys
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from onnx import helper

from einsmith.paths import ROOT
from importers import onnx_models, test_random_onnx, test_random_tflite, tflite_models
from importers.harness import DTYPES, agree, failures, table_of

ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Div")
SHAPES = ((), (), (1,), (3,), (2, 3), (2, 1))  # they all broadcast


class Subgraph:
    """A random tree of operators. Many of its constants are lone whole numbers, as in 1.0 / 8.0."""

    def __init__(self, seed, model):
        self.random, self.model, self.steps = np.random.default_rng(seed), model, []

    def choice(self, items):
        return items[self.random.integers(len(items))]

    def numbers(self, dtype, shape=None):
        """None is 0, so that each may be a divisor."""
        shape = self.choice(SHAPES) if shape is None else shape
        whole = self.random.integers(1, 12, shape) * self.random.choice([-1, 1], shape)
        is_integer = np.dtype(dtype).kind in "iu"
        return np.asarray(whole if is_integer else whole / self.choice([1, 1, 10]), dtype)


class OnnxSubgraph(Subgraph):
    DTYPES = ("f4", "f4", "f8", "f2", "i4", "i8")

    def apply(self, operator, *inputs, **attributes):
        self.steps.append(operator)
        return self.model.apply(operator, *inputs, **attributes)

    def cast(self, x, dtype):
        return self.apply("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def leaf(self, dtype, shape=None):
        return self.model.constant(self.numbers(dtype, shape), listed=self.choice([False, True]))

    def value(self, dtype, depth):
        if not depth:
            return self.leaf(dtype)
        match self.choice(["arithmetic"] * 4 + ["cast", "bf16", "shape", "clip", "product"]):
            case "arithmetic":
                operator = self.choice(ARITHMETIC)
                second = self.value(dtype, 0 if operator == "Div" else depth - 1)
                return self.apply(operator, self.value(dtype, depth - 1), second)
            case "cast":
                # The runtime skips the rounding of an f16 that it computes and then converts.
                source = self.choice([x for x in self.DTYPES if x != dtype] + ["i1", "i2"])
                computed = source in ("f4", "f8", "i4", "i8")
                return self.cast(self.value(source, (depth - 1) * computed), dtype)
            case "bf16":
                bf16 = DTYPES["bf16"]
                x = self.choice([self.leaf(bf16), self.cast(self.value("f4", depth - 1), bf16)])
                return self.cast(x, dtype)
            case "shape":
                return self.cast(self.apply("Shape", self.leaf(dtype, (7, 2, 3))), dtype)
            case "clip":
                return self.apply("Clip", self.value(dtype, depth - 1), self.leaf(dtype, ()))
        row = self.apply("Add", self.value(dtype, depth - 1), self.leaf(dtype, (2, 3)))
        return self.apply("MatMul", row, self.leaf(dtype, (3, 3)))

    def case(self, name, with_input):
        dtype = self.choice(self.DTYPES)
        last = self.apply(self.choice(ARITHMETIC), self.value(dtype, 2), self.leaf(dtype))
        if with_input:
            x = self.model.input(self.numbers(dtype, (2, 3)))
            last = self.apply(self.choice(["Add", "Sub", "Mul"]), x, last)
        return self.model.case(f"{name}: {dtype} {' '.join(self.steps)}", last)


class TfliteSubgraph(Subgraph):
    def apply(self, operator, inputs, dtype, options=None, quantisation=None, **settings):
        self.steps.append(operator)
        result = self.model.tensor(dtype, (), quantisation)
        return self.model.apply(operator, inputs, result, options, **settings)

    def leaf(self, dtype, quantisation=None):
        return self.model.constant(self.numbers(dtype), dtype, quantisation)

    def arithmetic(self, dtype, depth):
        operator = self.choice(ARITHMETIC)
        second = self.value(dtype, 0 if operator == "Div" else depth - 1)
        inputs, activation = [self.value(dtype, depth - 1), second], self.choice([0, 0, 0, 1, 3])
        return self.apply(
            operator.upper(), inputs, dtype, operator, fusedActivationFunction=activation
        )

    def value(self, dtype, depth):
        if not depth:
            return self.leaf(dtype)
        grid = self.random.uniform(0.05, 0.3), int(self.random.integers(-9, 9))
        match self.choice(["arithmetic"] * 3 + ["f16", "i8", "quantise"] * (dtype == "f4")):
            case "arithmetic":
                return self.arithmetic(dtype, depth)
            case "f16":
                stored = self.leaf("f2")
            case "i8":
                stored = self.leaf("i1", grid)
            case "quantise":
                stored = self.apply("QUANTIZE", [self.value(dtype, depth - 1)], "i1", None, grid)
        return self.apply("DEQUANTIZE", [stored], dtype)

    def case(self, name, with_input):
        dtype, inputs = self.choice(["f4", "f4", "f4", "i4"]), []
        last = self.arithmetic(dtype, 3)
        if with_input:
            inputs, operator = [self.numbers(dtype, (2, 3))], self.choice(["Add", "Sub", "Mul"])
            last = self.apply(
                operator.upper(), [self.model.input(dtype, (2, 3)), last], dtype, operator
            )
        return self.model.case(f"{name}: {dtype} {' '.join(self.steps)}", inputs, last)


def random_cases(seeds, with_input):
    kinds = (OnnxSubgraph, onnx_models.Model), (TfliteSubgraph, tflite_models.Model)
    return [kind(seed, model()).case(seed, with_input) for seed in seeds for kind, model in kinds]


@pytest.mark.parametrize(
    "seeds", [range(25), pytest.param(range(25, 400), marks=pytest.mark.full)], ids=str
)
def test_a_subgraph_folds_to_the_runtimes_constant(seeds, tmp_path):
    """To the same bits, unless a sum may go in another order, or the runtime keeps f16 as f32."""
    for case in random_cases(seeds, with_input=False):
        (row,) = table_of(tmp_path, case.suffix, case.content)["kernel"].values()
        ((_, [want]),) = case.samples
        got = np.load(tmp_path / row["constants"]["x"]).reshape(want.shape)
        assert got.dtype == want.dtype, case.name
        loose = "MatMul" in case.name or want.dtype == "f2"
        assert agree(got, want) if loose else np.array_equal(got, want), case.name


@pytest.mark.ci
def test_a_folded_constant_reaches_the_kernel(tmp_path):
    assert failures(tmp_path, random_cases(range(15), with_input=True)) == []


def frozen(case):
    """The case with its sample's inputs as constants, so that its whole model is constant."""
    ((inputs, wanted),) = case.samples
    models = onnx_models if case.suffix == "onnx" else tflite_models
    return replace(
        case, content=models.with_constants(case.content, inputs), samples=[([], wanted)]
    )


def frozen_chains(seeds):
    kinds = test_random_onnx, test_random_tflite
    return [frozen(kind.random_case(seed)) for seed in seeds for kind in kinds]


@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param(range(100, 112), marks=pytest.mark.ci),
        pytest.param(range(112, 200), marks=pytest.mark.full),
    ],
    ids=str,
)
def test_layers_of_every_kind_on_constants(seeds, tmp_path):
    assert failures(tmp_path, frozen_chains(seeds)) == []


@pytest.fixture(scope="module")
def oldest_python(tmp_path_factory):
    """That of an environment with the least version of each package that einsmith allows."""
    if sys.version_info >= (3, 13):
        pytest.skip("the oldest packages that einsmith allows have no wheels for this Python")
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    wanted = {*extras["onnx"], *extras["tflite"]}
    assert all(">=" in requirement for requirement in wanted)
    folder = tmp_path_factory.mktemp("oldest")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python, pins = folder / "bin/python", sorted(x.replace(">=", "==") for x in wanted)
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--only-binary=:all:"]
    subprocess.run([*install, *pins], check=True)
    return python


@pytest.mark.full
def test_the_oldest_packages_give_the_same_answers(oldest_python, tmp_path):
    def run(model, out, *flags):
        script = "import sys; from einsmith.cli.main import main; sys.exit(main(sys.argv[1:]))"
        words = ["import", model, "-o", out, "--name", "nav", *flags]
        done = subprocess.run(
            [oldest_python, "-c", script, *words],
            env=os.environ | {"PYTHONPATH": str(ROOT / "gen")},
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stderr

    cases = [
        *random_cases(range(30), with_input=True),
        *map(test_random_onnx.random_case, range(1, 6)),
        *map(test_random_tflite.random_case, range(1, 6)),
        *frozen_chains(range(100, 105)),
        onnx_models.listed_constants(),
    ]
    assert failures(tmp_path, cases, run) == []
