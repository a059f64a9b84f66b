"""Rules for the ops that ONNX does not define, and for those of ai.onnx.ml."""
