"""What the core asks of the onnx package."""
