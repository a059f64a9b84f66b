"""The promise as a property: a random valid graph is right on the real backend, or refused."""

import onnx
import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

from benchmarks import scoring
from legalize.targets.catalog import find_target
from tests.random_graphs.generator import grow, model_of
from tests.support import need_backend


@pytest.mark.parametrize(
    "target", ["mxnet", "mxnet@1.9", "caffe2", "caffe2@1.10", "opencv", "opset@11", "no-broadcast"]
)
@settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(random=st.randoms(use_true_random=True))
def test_right_or_refused(target, random):
    for backend in find_target(target).backends:
        need_backend(backend)
    graph = grow(random)
    found = model_of(graph, graph.ends())
    assume(found)
    for backend, (outcome, remark) in scoring.score(scoring.Case("", *found), target).items():
        assert outcome in (scoring.RIGHT, scoring.REFUSED), (
            f"{backend}: {remark}\n{onnx.printer.to_text(found[0])}"
        )
