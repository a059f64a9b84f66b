"""Writes classifier.onnx: a tiny network with seeded random weights, spelled as old exporters did.

It is valid ONNX, and neither MXNet nor Caffe2 runs it correctly.

    python examples/make_classifier.py examples/classifier.onnx
"""

import sys

import numpy as np
import onnx

GRAPH = """
<ir_version: 3, opset_import: ["" : 9]>
classifier (
    float[batch,1,8,8] image,
    float[4,1,3,3] filters, float[1,4,1,1] slopes, float[10,64] weights, float[10] bias, float two
) => (float[batch,10] scores) {
    [conv] features = Conv<kernel_shape = [3, 3], auto_pad = "SAME_UPPER">(image, filters)
    [prelu] active = PRelu(features, slopes)
    [square] energy = Pow(active, two)
    [pool] pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(energy)
    [flatten] row = Flatten(pooled)
    [dense] logits = Gemm<transB = 1>(row, weights, bias)
    [softmax] scores = Softmax(logits)
}
"""

model = onnx.parser.parse_model(GRAPH)
random = np.random.RandomState(0)
for declared in model.graph.input[1:]:
    shape = [dim.dim_value for dim in declared.type.tensor_type.shape.dim]
    array = 2.0 if declared.name == "two" else random.uniform(-0.5, 0.5, shape)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array, np.float32), declared.name))
onnx.save(model, sys.argv[1])
