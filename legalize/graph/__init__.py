"""Private: the typed graph that everything else works on, and the way between it and ONNX files."""
