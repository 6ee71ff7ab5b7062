"""Build .tflite models with the schema, and run them in the interpreter's reference kernels."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from importers.harness import Case


class Model:
    """Tensors are numbers. A quantisation is a scale or a list, a zero point, and maybe an axis."""

    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )

    def tensor(self, dtype, shape=(), quantisation=None, name=None):
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        made = schema.TensorT(
            shape=list(shape), type=kind, name=name or f"t{len(self.graph.tensors)}"
        )
        if quantisation:
            scale, zero_point, axis = (*quantisation, 0)[:3]
            scales = np.atleast_1d(scale).tolist()
            made.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[zero_point] * len(scales), quantizedDimension=axis
            )
        self.graph.tensors.append(made)
        return len(self.graph.tensors) - 1

    def input(self, dtype, shape, quantisation=None, name=None):
        self.graph.inputs.append(self.tensor(dtype, shape, quantisation, name))
        return self.graph.inputs[-1]

    def constant(self, values, dtype="int32", quantisation=None):
        array = np.asarray(values, dtype)
        number = self.tensor(dtype, array.shape, quantisation)
        _store(self.model, number, array)
        return number

    def apply(self, operator, inputs, output, options=None, **settings):
        code = getattr(schema.BuiltinOperator, operator)
        node = schema.OperatorT(
            opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=[output]
        )
        self.model.operatorCodes.append(
            schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code)
        )
        if options:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            node.builtinOptions = getattr(schema, f"{options}OptionsT")(**settings)
        self.graph.operators.append(node)
        return output

    def content(self, *outputs):
        self.graph.outputs = list(outputs)
        return _packed(self.model)

    def run(self, inputs, *outputs):
        interpreter = Interpreter(
            model_content=self.content(*outputs),
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        )
        interpreter.allocate_tensors()
        for number, values in zip(self.graph.inputs, inputs, strict=True):
            interpreter.set_tensor(number, values)
        interpreter.invoke()
        return [interpreter.get_tensor(number) for number in outputs]

    def case(self, name, inputs, *outputs):
        return Case(name, "tflite", self.content(*outputs), [(inputs, self.run(inputs, *outputs))])


def with_constants(content, inputs):
    """The model with these values in place of its inputs."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    for number, array in zip(model.subgraphs[0].inputs, inputs, strict=True):
        _store(model, number, array)
    model.subgraphs[0].inputs = []
    return _packed(model)


def _store(model, number, array):
    model.subgraphs[0].tensors[number].buffer = len(model.buffers)
    model.buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))


def _packed(model):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
