"""The small failing models of tests/cases, on the real backends: `python -m benchmarks.cases`."""

from benchmarks import tally
from tests import harness
from tests.scoring import load_case

_UNSCORED = ("disputed", "advice")
"""Models without one right answer, and those that are there to be refused."""


def scored_paths():
    return sorted(path for path in harness.CASES.glob("*/*.onnxtxt") if path.parent.name not in _UNSCORED)


def find_cases(wanted):
    return (load_case(path) for path in scored_paths() if wanted(f"{path.parent.name}/{path.stem}"))


if __name__ == "__main__":
    tally.main(__doc__, find_cases, harness.FIVE)
