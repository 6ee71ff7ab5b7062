"""Run one operator in the reference kernels of the real interpreter."""

from importers.tflite_models import Model


def interpreted(operator, tensors, options=None, **settings):
    """The last tensor, as the operator computes it from the others."""
    model, (*operands, result) = Model(), tensors
    numbers = [
        model.constant(x.values, x.values.dtype, _grid(x))
        if x.constant
        else model.input(x.values.dtype, x.values.shape, _grid(x))
        for x in operands
    ]
    output = model.tensor(result.values.dtype, result.values.shape, _grid(result))
    model.apply(operator, numbers, output, options, **settings)
    return model.run([x.values for x in operands if not x.constant], output)[0]


def _grid(tensor):
    return None if tensor.scale is None else (tensor.scale, tensor.zero, tensor.axis)
