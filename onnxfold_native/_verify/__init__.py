"""Comparing a result with its original in ONNX Runtime."""
