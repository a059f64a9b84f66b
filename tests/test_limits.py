"""Each limit's probe, on each real backend: a target's claim must be true in both directions."""

import functools
from pathlib import Path

import onnx
import pytest

import legalize
from legalize._environments import is_in_between
from legalize.backends.environments import environments
from legalize.io.reading import read
from legalize.ir.faults import ARGUMENT, OPERATOR
from legalize.ir.loading import load
from legalize.targets.catalog import built_in_names, find_target
from legalize.targets.format1 import named_limits
from legalize.targets.legality import all_faults, header_faults
from legalize.targets.limit import all_limits
from tests import harness
from tests.support import need_backend

BACKENDS = [name for name in environments() if name in built_in_names() and not is_in_between(name)]
PROBES = {name: each.probe for name, each in all_limits().items()} | {
    path.stem: path.read_text() for path in Path(__file__).with_name("probes").glob("*.onnxtxt")
}
"""A quirk carries its probe. That of a constraint is a file."""

OWN_QUIRKS = {
    "mnn@3.6": ("constant-taken-for-bias", "magnitude-of-nan", "output-before-activation", "nan-guard"),
    "ncnn": (
        *(
            "channels-as-batch",
            "constant-with-batch",
            "infinite-number",
            "input-passed-through",
            "joined-number",
            "log-of-zero",
        ),
        *("mask-of-first-sample", "maximum-over-several-axes", "short-table", "space-in-name"),
    ),
    "onnx2torch@1.5": ("clashing-module-names", "undeclared-rank"),
    "openvino@2022.1": ("arithmetic-after-inner-reduction", "far-slice-end", "sum-after-resizing"),
    "rknn@2.5": (
        "attention-to-constants",
        "number-beyond-float16",
        "output-fused-away",
        "reshape-joined-to-itself",
        "returned-mask",
    ),
}
KNOWN_GAPS = {
    ("instance-norm-cancellation", "rknn@2.5"),
    ("layer-norm-of-short-rows", "onnx2torch@1.5"),
    ("layer-norm-of-short-rows", "rknn@2.5"),
    ("merged-extreme-constants", "openvino@2022.1"),
    ("quantized-name", "ncnn"),
}
"""Losses of digits that no rule mends. docs/targets.md states each."""
ENTANGLED = {
    "expand-to-nothing": {"empty-computation"},
    "integer-beyond-float32": {"large-integer-constant"},
    "later-attribute": {"operator"},  # only opset@N keeps the op
    "nan-guard": {"operator"},
    "newer-reduction": {"opset"},
    "pool-unknown-rank": {"constant"},
    "scalar-fill": {"empty-computation"},
    "shape-at-load-time": {"run-time-parameter", "vector-operand"},
    "size-needed-at-load": {"run-time-parameter", "shape-at-load-time", "vector-operand"},
    "window-past-the-end": {"opset"},
    "wrapping-pad": {"opset", "ir-version"},
}
"""Limits for which no model is known that fails for them alone, and the faults that come with them."""


@functools.cache
def probe(name):
    model = harness.with_weights(harness.parse(PROBES[name], raw_data=not name.startswith("typed-field")))
    if name != "unlisted-initializer":
        listed = {each.name for each in model.graph.input}
        for tensor in model.graph.initializer:
            if tensor.name not in listed:
                model.graph.input.append(
                    onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                )
    return model


@functools.cache
def samples_and_expected(name):
    model = probe(name)
    samples = harness.sample_inputs(model)
    try:
        return samples, harness.run_in_onnxruntime(model, samples)
    except Exception:  # valid ONNX that ONNX Runtime has no kernel for, such as pooling over four axes
        onnx.checker.check_model(model, full_check=True)
        return samples, harness.Outputs([legalize.run(model, feeds) for feeds in samples], model, samples)


@functools.cache
def faults(name, backend):
    """The codes of what the target objects to. The constraint that the probe is for goes by the probe's name."""
    model, target = load(read(probe(name))), find_target(backend)
    found = list(header_faults(model, target))
    model.opset = min(max(model.opset, target.min_opset), target.opset)
    return {name if is_meant(name, each) else each.code for each in (*found, *all_faults(model, target))}


def is_meant(name, fault):
    is_unlisted = fault.concerns(ARGUMENT) and fault.allowed is None  # which claims no failure
    if name in all_limits() or fault.limit or fault.node is None or is_unlisted:
        return False
    if name not in named_limits():
        return not fault.concerns(OPERATOR)
    return any(own.feature == fault.feature for own in named_limits()[name].faults(fault.node))


def claimed_limits(target):
    of_ops = [each for entries in target.ops.values() for entry in entries for each in entry.limits]
    return {each.name for each in (*target.node_limits, *target.model_limits, *of_ops)}


def claims():
    """Where a probe is illegal only for other reasons, the target says nothing about its limit.

    A probed target borrows the limits of others, which may be wider than its own fault. It claims what it accepts.
    """
    pairs = [(name, backend) for name in sorted(PROBES) for backend in BACKENDS]
    pairs.remove(("crossed-clip-bounds", "onnxruntime@1.10"))  # it only fails below the probe's opset
    return [
        (name, backend)
        for name, backend in pairs
        if not faults(name, backend)
        or (
            name in faults(name, backend)
            and (backend not in harness.PROBED or name in OWN_QUIRKS.get(backend, ()))
        )
    ]


@pytest.mark.parametrize(("name", "backend"), claims())
def test_claim_is_true(name, backend):
    is_claimed = name in {*claimed_limits(find_target(backend)), *faults(name, backend)}
    if backend in harness.PROBED:
        is_claimed = name in faults(name, backend)
    assert faults(name, backend) or not is_claimed, "the probe does not run into its own limit"
    need_backend(backend)
    fault = harness.backend_fault(backend, probe(name), *samples_and_expected(name), timeout=20)
    is_claimed |= (name, backend) in KNOWN_GAPS
    assert bool(fault) == is_claimed, fault or "the backend is right, so the limit does not hold"


@pytest.mark.parametrize("name", sorted({name for name, backend in claims() if faults(name, backend)}))
def test_probe_shows_one_fault(name):
    """On some backend, at least. With two faults, the failure could be the other's."""
    others = [faults(name, backend) - {name} for backend in BACKENDS if name in faults(name, backend)]
    assert min(others, key=len) == ENTANGLED.get(name, set())


@pytest.mark.parametrize("name", sorted(PROBES))
def test_probe_runs_into_its_limit_on_some_target(name):
    model = probe(name)
    targets = [
        find_target(each) for each in (*built_in_names(), "opset@9", "opset@11", "opset@13", "opset@15")
    ]
    if any(name == caveat.name for target in targets for caveat in target.caveats):
        assert list(all_limits()[name].offenders(load(read(model))))
    else:
        assert any(name in faults(name, target.name) for target in targets)


def test_every_name_for_a_constraint_has_a_probe():
    assert named_limits().keys() <= PROBES.keys()
