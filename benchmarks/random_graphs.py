"""Random valid graphs on the real backends, each right or refused: `python -m benchmarks.random_graphs`.

A graph is known by its number. Each failure is cut down to the fewest nodes that still fail, and printed.
Symbolic sizes are pinned for a target that takes none.
"""

import argparse
import itertools
import random
import re
from collections import Counter, defaultdict

import onnx

from benchmarks import tally
from legalize.probing.networks.stacks import SYMBOLIC
from legalize.targets.catalog import find_target
from tests import scoring, zoo
from tests.random_graphs.generator import grow, model_of
from tests.random_graphs.networks import grow_network
from tests.random_graphs.proposals import PROPOSALS


def failure(found, target, refusals=False):
    case, shapes = scoring.Case("", *found), None
    if find_target(target).static_shapes:
        case, shapes = zoo.pinned(case)
    outcomes = scoring.score(case, target, input_shapes=shapes)
    fine = (scoring.RIGHT,) if refusals else (scoring.RIGHT, scoring.REFUSED)
    faults = [
        f"{outcome} on {backend}: {remark[-400:]}"
        for backend, (outcome, remark) in outcomes.items()
        if outcome not in fine
    ]
    return outcomes, next(iter(faults), "")


def smallest_failure(graph, found, target, fault, refusals):
    parts = filter(
        None, (model_of(graph, [tensor]) for tensor in graph.tensors if tensor not in graph.inputs)
    )
    for part in sorted(parts, key=lambda each: len(each[0].graph.node)):
        if smaller := failure(part, target, refusals)[1]:
            return part[0], smaller
    return found[0], fault


def brief_text(model):
    text = " ".join(onnx.printer.to_text(model).split())
    return re.sub(r"\{((?:[-\d.e]+,){6})[-\d.e,]+\}", r"{\1...}", text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=5000, help="graphs per family (default: 5000)")
    parser.add_argument("--first", type=int, default=0, help="the number of the first graph")
    parser.add_argument("-t", "--target", action="append", help="default: mxnet caffe2 opencv")
    parser.add_argument("--ops", metavar="REGEX", help="favour the ops whose whole name matches")
    parser.add_argument("--nodes", type=int, default=7, help="about the most nodes in a graph")
    parser.add_argument("-r", "--refusals", action="store_true", help="show the refusals too")
    parser.add_argument("-q", "--quick", action="store_true", help="do not cut failures down")
    parser.add_argument("--networks", action="store_true", help="network-like graphs of 10 to 40 nodes")
    parser.add_argument("--symbolic", choices=SYMBOLIC, help="the networks' symbolic sizes (default: any)")
    arguments = parser.parse_args()
    ops = arguments.ops and [op for op in PROPOSALS if re.fullmatch(arguments.ops, op)]
    counts, done = defaultdict(Counter), 0
    for number in itertools.count(arguments.first):
        if done == arguments.n:
            break
        if arguments.networks:
            graph, found = grow_network(random.Random(number), arguments.symbolic)
        else:
            graph = grow(random.Random(number), ops, arguments.nodes)
            if not (found := model_of(graph, graph.ends())):
                continue
        done += 1
        for family in arguments.target or ("mxnet", "caffe2", "opencv"):
            # A bare name takes turns with its versions, since each of them gets other rewrites.
            targets = [family, *(each.name for each in find_target(family).versions)]
            target = targets[number % len(targets)]
            outcomes, fault = failure(found, target, arguments.refusals)
            counts[family][
                max((outcome for outcome, _ in outcomes.values()), key=scoring.OUTCOMES.index)
            ] += 1
            if fault and arguments.quick:
                print(f"graph {number}, {target}: {fault}", flush=True)
            elif fault:
                model, fault = smallest_failure(graph, found, target, fault, arguments.refusals)
                print(f"graph {number}, {target}: {fault}\n    {brief_text(model)}", flush=True)
    tally.finish({f"`{name}`": count for name, count in counts.items()})


if __name__ == "__main__":
    main()
