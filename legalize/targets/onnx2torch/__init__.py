"""onnx2torch: its target file and its quirks."""
