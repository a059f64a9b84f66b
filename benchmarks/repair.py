"""`--repair` on the models of tests/cases, with no knowledge of the backend: `python -m benchmarks.repair`."""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

import onnx

from benchmarks import tally
from benchmarks.cases import scored_paths
from legalize.targets.catalog import find_target
from tests import repairs, scoring

BACKENDS = ("mnn@3.6", "onnx2torch@1.5", "openvino@2022.1")


def from_an_opset(paths, backends, _):
    for backend in backends or BACKENDS:
        yield from ((f"`opset@17` on {backend}", path, "opset@17", backend) for path in paths)


def from_targets_without_quirks(paths, backends, folder):
    """The models that once were false successes, each on the targets that its first line names."""
    for path in paths:
        is_former = path.parent.name in ("false-successes", "opencv") and path.read_text().startswith(
            "# targets:"
        )
        for name in scoring.targets_of(path) if is_former else ():
            for backend in find_target(name).backends or ["onnxruntime@1.10"]:
                if not backends or backend in backends:
                    yield "Targets without their quirks", path, repairs.without_quirks(name, folder), backend


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="REGEX", help="only the cases whose name matches")
    parser.add_argument("-b", "--backend", action="append", help=f"default: {' '.join(BACKENDS)}")
    parser.add_argument("--part", default="1/1", metavar="I/N", help="only every Nth case, from the Ith")
    parser.add_argument("--without-quirks", action="store_true", help=from_targets_without_quirks.__doc__)
    parser.add_argument("-v", action="store_true", help="list every fault found")
    arguments = parser.parse_args()
    first, step = map(int, arguments.part.split("/"))
    paths = [path for path in scored_paths()[first - 1 :: step] if re.search(arguments.k, name_of(path))]
    jobs = from_targets_without_quirks if arguments.without_quirks else from_an_opset
    counts, runs = defaultdict(Counter), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for row, path, target, backend in jobs(paths, arguments.backend, Path(folder)):
            outcome, remark, report = repairs.score(
                onnx.parser.parse_model(path.read_text()), target, backend
            )
            counts[row][outcome] += 1
            runs[row] += [report.runs] if report else []
            faults = report.faults if report and arguments.v else ()
            if outcome != scoring.RIGHT or faults:
                print(f"{outcome}: {name_of(path)} on {backend}: {remark[:400]}")
            print(
                "".join(f"    {each.remedy}: {each.symptom[:100]}\n" for each in faults), end="", flush=True
            )
    for row, each in runs.items():
        print(
            f"{row}: {sum(each)} backend runs, {median(each or [0]):g} in the median, {max(each, default=0)} at most"
        )
    tally.finish(counts)


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


if __name__ == "__main__":
    main()
