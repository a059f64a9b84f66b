"""Small twins of published models, which their targets take as they are asked, and the benchmark's own judgement."""

import pytest

from tests import harness, scoring
from tests.support import as_model, assert_legalizes, need_backend
from tests.untouched import CHANGED, KEPT, PINNED, REFUSED, Subject, outcome_of


@pytest.mark.parametrize(
    "name",
    [
        "if_on_bool_input",
        "if_on_scalar_input",
        "masked_assignment",
        "reducesum_idle_noop_flag",
        "se_block_symbolic",
        "slice_to_1e9",
    ],
)
def test_case_is_right_without_a_flag(name):
    path = harness.CASES / "published" / f"{name}.onnxtxt"
    case = scoring.load_case(path)
    for target in scoring.targets_of(path):
        assert_legalizes(case.model, target, samples=case.samples, expected=case.expected)


@pytest.mark.parametrize(
    ("text", "is_right", "outcome"),
    [
        ("g (float[2,3] x) => (float[2,3] y) { y = Relu(x) }", True, KEPT),
        ("g (float[2,3] x) => (float[2,3] y) { y = Softplus(x) }", False, CHANGED),
        ("g (float[N,2,3] x) => (int64[3] y) { y = Shape(x) }", False, PINNED),
        ("g (float[2,3] x) => (int64[2,?] y) { y = NonZero(x) }", False, REFUSED),
    ],
    ids=["plain", "wrong on large values", "right at one size", "fails"],
)
def test_benchmark_judges_by_hard_inputs_and_several_sizes(text, is_right, outcome):
    need_backend("opencv@4.14")
    model = as_model(text)
    assert Subject("", model).is_right_on("opencv@4.14") == is_right
    assert outcome_of(model, "opencv@4.14")[0] == outcome
