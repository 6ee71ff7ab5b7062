"""Run one operator in the reference kernels of the real interpreter."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def interpreted(operator, tensors, options=None, **settings):
    """The last tensor, as the operator computes it from the others."""
    model, graph, node = schema.ModelT(), schema.SubGraphT(), schema.OperatorT()
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, operator)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    model.version, model.operatorCodes, model.subgraphs = 3, [code], [graph]
    model.buffers = [schema.BufferT()]
    graph.tensors = [_tensor(model, tensor) for tensor in tensors]
    node.inputs, node.outputs = list(range(len(tensors) - 1)), [len(tensors) - 1]
    graph.inputs = [n for n in node.inputs if not tensors[n].constant]
    graph.outputs, graph.operators = node.outputs, [node]
    if options:
        node.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
        node.builtinOptions = getattr(schema, f"{options}OptionsT")(**settings)
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    for number in graph.inputs:
        interpreter.set_tensor(number, tensors[number].values)
    interpreter.invoke()
    return interpreter.get_tensor(len(tensors) - 1)


def _tensor(model, tensor):
    made = schema.TensorT()
    made.shape = list(tensor.values.shape)
    made.type = getattr(schema.TensorType, tensor.values.dtype.name.upper())
    if tensor.constant:
        made.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=np.frombuffer(tensor.values.tobytes(), np.uint8)))
    if tensor.scale is not None:
        scales = np.atleast_1d(tensor.scale).tolist()
        made.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=[tensor.zero] * len(scales), quantizedDimension=tensor.axis
        )
    return made
