"""The form that TFLite and ONNX models share: layers, each a formula over flat buffers.

A format's reader builds layers with `moves`, `products`, `windows` and `maps`, and adds them to a
`Graph`, which works out those that are constant. `fusion` joins neighbours; `table` writes them.
"""
