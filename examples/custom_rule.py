"""Two rules of your own, passed as `extra_rules`.

python examples/custom_rule.py gated.onnx
"""

import sys

import onnx

import legalize

MODEL = """
<ir_version: 8, opset_import: ["" : 18, "acme" : 1]>
gated (float[batch,8] x) => (float[batch,8] y) <float[batch,8] squared> {
    smooth = Mish(x)
    squared = acme.SquaredRelu<scale = 0.5>(smooth)
    y = Add(x, squared)
}
"""


@legalize.rule("Mish")
def mish_by_sigmoid(b: legalize.Builder, node: legalize.Node) -> legalize.Value:
    """With s = sigmoid(-x), tanh(softplus(x)) = (1 - s^2) / (1 + s^2)."""
    (x,) = node.inputs
    s = b.Sigmoid(b.Neg(x))
    square = b.Mul(s, s)
    return b.Mul(x, b.Div(b.Sub(1, square), b.Add(1, square)))


# Nothing says what an operator of another domain computes, so this rule cannot be checked. The report says so.
@legalize.rule("acme::SquaredRelu")
def squared_relu(b: legalize.Builder, node: legalize.Node) -> legalize.Value:
    """scale * relu(x)^2"""
    positive = b.Relu(node.inputs[0])
    return b.Mul(b.Mul(positive, positive), node.attr("scale"))


result = legalize.legalize(
    onnx.parser.parse_model(MODEL), target="mxnet", extra_rules=[mish_by_sigmoid, squared_relu]
)
result.save(sys.argv[1])

print("rules:", ", ".join(rule for each in result.report.passes for rule in each.rules))
for caveat in result.report.caveats:
    print("caveat:", caveat)
