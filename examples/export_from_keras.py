"""Exports a small image classifier from Keras, with a dynamic batch, and makes it run on MXNet.

pip install tensorflow tf2onnx
python examples/export_from_keras.py classifier.onnx
"""

import sys

import numpy as np
import tensorflow as tf
import tf2onnx

import legalize

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
network = tf.keras.Sequential(
    [
        layers.Input((32, 32, 3)),
        layers.Conv2D(8, 3, strides=2, padding="same", activation="swish"),
        layers.SeparableConv2D(16, 3, padding="same"),
        layers.LayerNormalization(),
        layers.PReLU(shared_axes=[1, 2]),
        layers.GlobalAveragePooling2D(),
        layers.Dense(10, activation="softmax"),
    ]
)
images = np.random.default_rng(0).random((2, 32, 32, 3), np.float32)

# As a function it converts from both Keras 2 and Keras 3.
signature = [tf.TensorSpec((None, 32, 32, 3), tf.float32, name="images")]
exported, _ = tf2onnx.convert.from_function(tf.function(lambda images: network(images)), signature, opset=17)

try:
    result = legalize.legalize(exported, target="mxnet", inputs={"images": images})
except legalize.UnsupportedError as refusal:
    sys.exit(str(refusal))
result.save(sys.argv[1])

for each in result.report.passes:
    print(f"{each.name}: {each.verdict}, {dict(each.rules)}")
for caveat in result.report.caveats:
    print("caveat:", caveat)

(scores,) = legalize.run(result.model, {"images": images})
np.testing.assert_allclose(scores, network(images).numpy(), atol=1e-5)
print("The result agrees with Keras.")
