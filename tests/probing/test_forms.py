"""The probes themselves: a failure of one must be the backend's fault."""

import functools

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NotInOnnxRuntime

from legalize.io.reading import read
from legalize.ir.loading import load
from legalize.probing import quirks
from legalize.probing.bench import SINGLE_PRECISION
from legalize.probing.families import FAMILIES
from legalize.probing.forms import base_of, fits, form_of, ladders_of, schema_of
from legalize.probing.neighbours import formulas, neighbours
from legalize.probing.probes import Header, side_by_side
from legalize.probing.tightening import networks
from legalize.targets.limit import NodeLimit, all_limits
from tests import harness


@functools.cache
def forms(op):
    """The base and each rung of the op's own ladders, in the newest opset that has it."""
    opset = next(each for each in range(21, 6, -1) if schema_of(op, each))
    ladders = ladders_of(op, opset)
    climbed = [name for name in ladders if name in ("rank", *FAMILIES[op].own_ladders) and name != "dtype"]
    changes = [{}, *({name: rung} for name in climbed for rung in ladders[name][1:])]
    return [form_of(op, Header(opset), base_of(ladders) | each) for each in changes]


def assert_onnxruntime_agrees(probe):
    onnx.checker.check_model(probe.model, full_check=True)
    try:
        actual = harness.run_in_onnxruntime(probe.model, probe.samples)
    except NotInOnnxRuntime:
        return
    for wanted, found in zip(probe.expected, actual, strict=True):
        for want, got in zip(wanted, found, strict=True):
            comparison = SINGLE_PRECISION.compare(np.asarray(want), got, "y")
            assert comparison, f"{comparison.detail}\n{onnx.printer.to_text(probe.model.graph)[-500:]}"


@pytest.mark.parametrize("op", FAMILIES)
def test_onnxruntime_agrees_on_every_rung(op):
    assert forms(op)[0] is not None
    for form in filter(None, forms(op)):
        assert_onnxruntime_agrees(form.probe)


@pytest.mark.parametrize("op", FAMILIES)
def test_the_quirks_of_a_family_fit_its_ops(op):
    for limit in (all_limits()[name] for name in (*FAMILIES[op].quirks, *quirks.ON_ANY_OP)):
        assert isinstance(limit, NodeLimit)
        for form in filter(None, forms(op)):
            quirks.hit(limit, form.node)


def test_probes_side_by_side_keep_their_results():
    assert_onnxruntime_agrees(
        side_by_side([forms(op)[0].probe for op in ("Conv", "TopK", "Constant", "Conv")])
    )


def test_onnxruntime_agrees_on_neighbours_and_networks():
    pairs = list(neighbours(13, ["Conv", "Pad", "Add"]))
    assert {tuple(node.op_type for node in each.model.graph.node) for each in pairs} >= {("Pad", "Conv")}
    for probe in (*pairs, *formulas(13), *networks("example", 3)):
        assert_onnxruntime_agrees(probe)


@pytest.mark.parametrize("opset", [9, 11])
def test_every_rank_can_be_drawn_or_is_unfit_in_old_opsets(opset):
    for op in (each for each in FAMILIES if schema_of(each, opset)):
        ladders = ladders_of(op, opset)
        changes = [
            {"rank": rank, name: rung}
            for rank in (0, 1)
            if rank in ladders["rank"]
            for name in FAMILIES[op].own_ladders
            for rung in ladders[name]
        ]
        assert all(fits(op, Header(opset), base_of(ladders) | each) in (True, False) for each in changes)
        assert fits(op, Header(opset), base_of(ladders))


def test_the_limits_on_any_op_take_a_node_without_inputs():
    model = load(read(quirks.computed_zero().model))
    assert "size-needed-at-load" not in [
        each.name for each in quirks.candidates() if quirks.hits(each, model)
    ]
