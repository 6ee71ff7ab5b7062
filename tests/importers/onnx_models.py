"""Build .onnx models, and run them in ONNX Runtime with its graph optimisations off."""

import numpy as np
import onnxruntime
from onnx import helper, load_model_from_string, numpy_helper

from importers.harness import DTYPES, Case


class Model:
    """Values are names. An array among a node's inputs becomes a constant, and None is left out."""

    def __init__(self, opset=19):
        self.opset, self.nodes, self.inputs, self.constants, self.feeds = opset, [], [], [], {}

    def input(self, values, shape=None, name=None):
        name = name or f"x{len(self.inputs)}"
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape or values.shape))
        self.feeds[name] = np.asarray(values)
        return name

    def constant(self, values, listed=False):
        """With `listed`, its elements are stored as numbers and not as bytes."""
        values, name = np.asarray(values), f"c{len(self.constants)}"
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.constants.append(
            helper.make_tensor(name, kind, values.shape, values.reshape(-1))
            if listed
            else numpy_helper.from_array(values, name)
        )
        return name

    def apply(self, operator, *inputs, **attributes):
        names = ["" if x is None else x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def proto(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "g", self.inputs, declared, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def content(self, *outputs):
        return self.proto(*outputs).SerializeToString()

    def run(self, *outputs):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Without this, its 8-bit products may saturate on CPUs that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        return onnxruntime.InferenceSession(self.content(*outputs), options).run(None, self.feeds)

    def case(self, name, *outputs, flags=()):
        samples = [(list(self.feeds.values()), self.run(*outputs))]
        return Case(name, "onnx", self.content(*outputs), samples, flags)


def with_constants(content, inputs):
    """The model with these values in place of its inputs."""
    model = load_model_from_string(content)
    names = [x.name for x in model.graph.input]
    model.graph.initializer.extend(map(numpy_helper.from_array, inputs, names))
    del model.graph.input[:]
    return model.SerializeToString()


def listed_constants():
    """A model that gives a constant of each dtype, whose elements are stored as numbers."""
    model, values = Model(), np.array([1, -2, 0, 100.25])
    wanted = [
        (values * (1 - 2j) if name[0] == "c" else values if "f" in name else values.astype(int))
        for name in DTYPES
    ]
    wanted = [x.astype(dtype) for x, dtype in zip(wanted, DTYPES.values(), strict=True)]
    outputs = [model.constant(x, listed=True) for x in wanted]
    return Case("listed constants", "onnx", model.content(*outputs), [([], wanted)])
