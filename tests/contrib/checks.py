"""What the tests of contrib ops share."""

from tests.support import as_model, assert_executes, assert_legalizes

BACKENDS = ["mxnet@1.9", "caffe2@1.10", "opencv@4.14"]


def model_of(text, opset=13):
    imports = f'"" : {opset}' + "".join(
        f', "{each}" : 1' for each in ("com.microsoft", "ai.onnx.ml") if each in text
    )
    return as_model(f"<ir_version: 8, opset_import: [{imports}]> {text}")


def assert_rewritten(text, rule, targets=("caffe2@1.10",), opset=13, samples=None):
    """The kernel and the rule both give what ONNX Runtime gives, and the result is plain ONNX."""
    model = model_of(text, opset)
    assert_executes(model, samples=samples)
    for target in targets:
        result = assert_legalizes(model, target, rule=rule, samples=samples)
        assert [each.domain for each in result.model.opset_import] == [""]
