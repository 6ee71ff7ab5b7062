"""Read .onnx files, through the onnx package."""
