"""The pass that lowers quantised rows to exact integer arithmetic, as TFLite or ONNX defines it.

A quantised row is first read as if its operands were f32. `lower.exact_kernel` then recognises each
statement as a product or as one of `operators`, whose integer formula ends in `requantise`.
"""
