#!/bin/sh
# A tour of the command line. It writes fixed.onnx, report.html and npu.onnx into the current folder.
set -e
examples=$(dirname "$0")

# What does MXNet object to? Status 1 means "not legal".
legalize check "$examples/classifier.onnx" --target mxnet || test $? -eq 1

# The main job.
legalize "$examples/classifier.onnx" -o fixed.onnx --target mxnet --report report.html

# The result is legal, and is still the same model.
legalize check fixed.onnx --target mxnet
legalize compare "$examples/classifier.onnx" fixed.onnx

# A backend of your own is a file.
legalize "$examples/classifier.onnx" -o npu.onnx --target "$examples/my_npu.toml"
