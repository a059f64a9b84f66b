"""Whole models from real exporters, on the real backends: `python -m benchmarks.zoo`.

Missing models are exported first. The current ones need torch, onnxscript and transformers, either here or in
the interpreter that $LEGALIZE_TORCH_PYTHON names.
"""

import argparse
import re
from collections import defaultdict

import legalize
from tests import harness, scoring, zoo

PINNED = " (pinned)"


def score(case, target, backends=None):
    """As `scoring.score`, but with the input shapes pinned if the refusal asks for that."""
    outcomes = scoring.score(case, target, backends)
    outcome, remark = next(iter(outcomes.values()))
    if outcome != scoring.REFUSED or not _asks_for_shapes(case, target, remark):
        return outcomes
    case, shapes = zoo.pinned(case)
    return {
        backend: (
            outcome + PINNED * (outcome in (scoring.RIGHT, scoring.IMPRECISE)),
            f"with pinned shapes, {remark}",
        )
        for backend, (outcome, remark) in scoring.score(case, target, backends, input_shapes=shapes).items()
    }


def _asks_for_shapes(case, target, first_violation):
    if "--input-shape" in first_violation:
        return True
    symbolic = any(array.shape != case.samples[-1][name].shape for name, array in case.samples[0].items())
    return symbolic and any("--input-shape" in each.advice for each in legalize.check(case.model, target))


def print_table(columns):
    names = list(next(iter(columns.values())))
    headings = [f"`{target}`" + f" on {backend}" * (backend != target) for target, backend in columns]
    totals = [
        f"{sum(outcome.startswith((scoring.RIGHT, scoring.IMPRECISE)) for outcome in column.values())} of {len(column)}"
        for column in columns.values()
    ]
    rows = [[name, *(column[name] for column in columns.values())] for name in names]
    print()
    for row in (["Model", *headings], ["---"] * (len(columns) + 1), *rows, ["**Right**", *totals]):
        print(f"| {' | '.join(row)} |")
    if any(PINNED in cell for row in rows for cell in row):
        print("\nPinned: the target refused the symbolic sizes, and took the model with `--input-shape`.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="REGEX", help="only the models whose name matches")
    parser.add_argument("-t", "--target", action="append", help=f"default: {' '.join(harness.FIVE)}")
    parser.add_argument("-r", "--refusals", action="store_true", help="list the refusals too")
    parser.add_argument("--images", action="store_true", help="only the image models")
    arguments = parser.parse_args()
    names = zoo.IMAGE_MODELS if arguments.images else zoo.NAMES
    failures = (scoring.FALSE_SUCCESS, scoring.ERROR)
    columns = defaultdict(dict)
    for case in zoo.find_cases(lambda name: name in names and re.search(arguments.k, name)):
        for target in arguments.target or harness.FIVE:
            for backend, (outcome, remark) in score(case, target).items():
                columns[target, backend][case.name] = outcome
                if outcome in failures or (outcome == scoring.REFUSED and arguments.refusals):
                    print(f"{outcome}: {case.name}, {target} on {backend}: {remark[:400]}", flush=True)
    if not columns:
        raise SystemExit(f"no model matches. Choose from: {' '.join(names)}")
    print_table(columns)
    raise SystemExit(any(outcome in failures for column in columns.values() for outcome in column.values()))


if __name__ == "__main__":
    main()
