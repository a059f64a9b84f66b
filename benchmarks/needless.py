"""Models that are right untouched and yet refused, pinned or changed: `python -m benchmarks.needless [FOLDER ...]`.

It takes the conformance suite, the zoo and the .onnx files below each folder. A model is right untouched if the
backend gives ONNX Runtime's results on plain, large and tied values, and at several sizes where those are symbolic.
That is kept in the cache folder, so a second run only legalizes. The other benchmarks judge the results.
"""

import argparse
import re
import shelve
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import onnx

from legalize.backends.environments import cache_folder
from legalize.targets.catalog import find_target
from tests import conformance, harness, zoo
from tests.untouched import CHANGED, OUTCOMES, PINNED, REFUSED, Subject, outcome_of

TARGETS = (*harness.FIVE, *harness.OPENCV, "opset@11")
MOST_TURNED_AWAY = 0.02


def find_subjects(folders, wanted):
    for case in conformance.find_cases(lambda name: wanted(f"conformance/{name}")):
        yield Subject(f"conformance/{case.name}", case.model, case.samples.copy)
    for name in zoo.NAMES:
        if wanted(f"zoo/{name}"):
            with suppress(zoo.Unavailable):
                model = onnx.load(zoo.model_path(name))
                yield Subject(f"zoo/{name}", model, lambda name=name: zoo.load_case(name).samples)
    for folder in folders:
        for path in sorted(folder.rglob("*.onnx")):
            if wanted(name := f"{folder.name}/{path.relative_to(folder).with_suffix('')}"):
                yield Subject(name, onnx.load(path))


def print_table(counts):
    print(
        "\n| Target | Right untouched | Kept | Changed | Pinned | Refused | Pinned or refused |\n|"
        + "---|" * 7
    )
    for target, count in counts.items():
        cells = " | ".join(str(count[outcome]) for outcome in OUTCOMES)
        print(f"| `{target}` | {count.total()} | {cells} | {_turned_away(count):.1%} |")


def _turned_away(count):
    return (count[PINNED] + count[REFUSED]) / count.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER", help="more models")
    parser.add_argument("-k", default="", metavar="REGEX", help="only the models whose name matches")
    parser.add_argument("-t", "--target", action="append", help=f"default: {' '.join(TARGETS)}")
    parser.add_argument("-c", "--changes", action="store_true", help="list the changed models too")
    arguments = parser.parse_args()
    counts = defaultdict(Counter)
    with shelve.open(cache_folder() / "right-untouched") as known:
        for subject in find_subjects(arguments.folders, re.compile(arguments.k).search):
            for target in arguments.target or TARGETS:
                if (key := f"{target} {subject.digest}") not in known:
                    known[key] = all(map(subject.is_right_on, find_target(target).backends))
                if known[key]:
                    outcome, remark = outcome_of(subject.model, target)
                    counts[target][outcome] += 1
                    if outcome in (PINNED, REFUSED) or (outcome == CHANGED and arguments.changes):
                        print(f"{outcome}: {subject.name}, {target}: {remark[:400]}", flush=True)
    print_table(counts)
    raise SystemExit(any(_turned_away(count) >= MOST_TURNED_AWAY for count in counts.values()))


if __name__ == "__main__":
    main()
