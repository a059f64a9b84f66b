"""The versions in between, each on the cases of its family: `python -m benchmarks.versions`.

It installs them first. The tests do without them.
"""

import argparse
import re
from collections import Counter, defaultdict

from benchmarks import tally
from legalize._environments import is_in_between
from legalize.backends.environments import environments
from tests import harness, scoring

VERSIONS = [name for name in environments() if is_in_between(name)]


def cases_of(family):
    """Those in its folder, and those that were once a false success on one of its versions."""
    mended = harness.CASES.glob("false-successes/*.onnxtxt")
    own = [path for path in mended if any(each.startswith(family) for each in scoring.targets_of(path))]
    return sorted([*harness.CASES.glob(f"{family}/*.onnxtxt"), *own])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="REGEX", help="only the cases whose name matches")
    parser.add_argument("-t", "--target", action="append", choices=VERSIONS, help="default: all")
    arguments = parser.parse_args()
    counts = defaultdict(Counter)
    for version in arguments.target or VERSIONS:
        environments()[version].install()
        for path in cases_of(version.partition("@")[0]):
            if re.search(arguments.k, name := f"{path.parent.name}/{path.stem}"):
                outcome, remark = scoring.score(scoring.load_case(path), version)[version]
                counts[f"`{version}`"][outcome] += 1
                if outcome != scoring.RIGHT:
                    print(f"{outcome}: {name} on {version}: {remark[-300:]}", flush=True)
    tally.finish(counts)


if __name__ == "__main__":
    main()
