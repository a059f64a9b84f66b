"""Learn a backend from its driver, and score the learned file: `python -m benchmarks.probe mnn@3.6`."""

import argparse
import random
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

import legalize
from benchmarks import cases, tally
from benchmarks import zoo as zoo_benchmark
from tests import conformance, scoring, zoo

SUITES = {"conformance": conformance.find_cases, "cases": cases.find_cases, "zoo": zoo.find_cases}


def learn(backend, path):
    started = time.monotonic()
    learned = legalize.probe(backend, path)
    print(f"{backend}: {learned} It took {time.monotonic() - started:.0f} s.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="+", metavar="BACKEND", help="such as mnn@3.6")
    parser.add_argument("-d", "--folder", type=Path, default=Path("learned"), help="for the learned files")
    parser.add_argument("--reuse", action="store_true", help="score the files that are there")
    parser.add_argument("-s", "--suite", action="append", choices=SUITES, help="default: all")
    parser.add_argument("--share", type=float, default=1.0, help="of the cases, drawn by their names")
    parser.add_argument("--seed", type=int, default=0, help="of that draw")
    parser.add_argument("-k", default="", metavar="REGEX", help="only the cases whose name matches")
    parser.add_argument("-r", "--refusals", action="store_true", help="list the refusals too")
    arguments = parser.parse_args()

    def wanted(name):
        return (
            re.search(arguments.k, name)
            and random.Random(f"{arguments.seed} {name}").random() < arguments.share
        )

    arguments.folder.mkdir(parents=True, exist_ok=True)
    counts = defaultdict(Counter)
    for backend in arguments.backends:
        path = arguments.folder / f"{backend}.toml"
        if not arguments.reuse:
            learn(backend, path)
        for suite in arguments.suite or SUITES:
            score = zoo_benchmark.score if suite == "zoo" else scoring.score
            for case in SUITES[suite](wanted):
                outcome, remark = score(case, path, [backend])[backend]
                outcome = outcome.removesuffix(zoo_benchmark.PINNED)
                counts[f"{backend}, {suite}"][outcome] += 1
                if outcome != scoring.RIGHT and (outcome != scoring.REFUSED or arguments.refusals):
                    print(f"{outcome}: {case.name} on {backend}: {remark[:300]}", flush=True)
    tally.finish(counts)


if __name__ == "__main__":
    main()
