"""Exports a transformer block from PyTorch, with a dynamic batch, and makes it run on Caffe2.

pip install torch onnxscript
python examples/export_from_pytorch.py block.onnx
"""

import sys

import numpy as np
import torch

import legalize

torch.manual_seed(0)
block = torch.nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True).eval()
tokens = torch.randn(2, 10, 32)

exported = torch.onnx.export(
    block,
    (tokens,),
    input_names=["tokens"],
    output_names=["encoded"],
    dynamic_shapes=({0: "batch"},),
    verbose=False,
)

try:
    result = legalize.legalize(exported, target="caffe2", inputs={"tokens": tokens.numpy()})
except legalize.UnsupportedError as refusal:
    sys.exit(str(refusal))
result.save(sys.argv[1])

for each in result.report.passes:
    print(f"{each.name}: {each.verdict}, {dict(each.rules)}")
for caveat in result.report.caveats:
    print("caveat:", caveat)

(encoded,) = legalize.run(result.model, {"tokens": tokens.numpy()})
np.testing.assert_allclose(encoded, block(tokens).detach().numpy(), atol=1e-4)
print("The result agrees with PyTorch.")
