#!/bin/sh
# From a driver to a confirmed model. It writes my_backend.toml and fixed.onnx into the current folder.
# The argument is a Python that has OpenCV: pip install opencv-python-headless
set -e
examples=$(dirname "$0")
python=${1:-python}

# Learn what the backend gets right. Without --for, it learns every op, which takes a few minutes.
legalize probe --driver "$examples/my_driver.py" --backend-python "$python" -o my_backend.toml \
    --for "$examples/classifier.onnx"

# Rewrite the model for it, run the result there, and work around any fault that the probes missed.
legalize "$examples/classifier.onnx" -o fixed.onnx --target my_backend.toml \
    --driver "$examples/my_driver.py" --backend-python "$python" --repair
