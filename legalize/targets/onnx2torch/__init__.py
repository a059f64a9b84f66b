"""onnx2torch: its target file and its one quirk."""
