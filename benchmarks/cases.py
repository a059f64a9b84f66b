"""The small failing models of tests/cases, on the real backends: `python -m benchmarks.cases`."""

import onnx

from benchmarks import scoring
from tests import harness


def load_case(path):
    model = onnx.parser.parse_model(path.read_text())
    samples = harness.sample_inputs(model)
    return scoring.Case(
        f"{path.parent.name}/{path.stem}", model, samples, harness.run_in_onnxruntime(model, samples)
    )


def find_cases(wanted):
    paths = sorted(harness.CASES.glob("*/*.onnxtxt"))
    return (load_case(path) for path in paths if wanted(f"{path.parent.name}/{path.stem}"))


if __name__ == "__main__":
    scoring.main(__doc__, find_cases, harness.FIVE)
