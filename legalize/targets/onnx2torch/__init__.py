"""onnx2torch: its target file."""
