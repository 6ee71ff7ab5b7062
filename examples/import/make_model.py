"""Write stripes.onnx, a small network that tells vertical stripes from horizontal ones."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

edge = np.array([[-1, 2, -1]] * 3, np.float32)
graph = helper.make_graph(
    [
        helper.make_node("Conv", ["picture", "edges"], ["lines"]),
        helper.make_node("Relu", ["lines"], ["bright"]),
        helper.make_node("GlobalAveragePool", ["bright"], ["means"]),
        helper.make_node("Flatten", ["means"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["chances"]),
    ],
    "stripes",
    [helper.make_tensor_value_info("picture", TensorProto.FLOAT, ["batch", 1, 8, 8])],
    [helper.make_tensor_value_info("chances", TensorProto.FLOAT, ["batch", 2])],
    [numpy_helper.from_array(np.array([[edge], [edge.T]]), "edges")],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
onnx.save(model, "stripes.onnx")
