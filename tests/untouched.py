"""Whether a backend gets a model right as it is, and what legalize does with it all the same."""

import functools
import hashlib
from contextlib import suppress

import numpy as np

import legalize
from tests import harness

KEPT, CHANGED, PINNED, REFUSED = OUTCOMES = "kept", "changed", "pinned", "refused"


class Subject:
    """A model, with a function that gives the inputs that came with it."""

    def __init__(self, name, model, own_samples=list):
        self.name, self.model, self._own_samples = name, model, own_samples
        self.digest = hashlib.sha256(model.SerializeToString()).hexdigest()

    @functools.cached_property
    def trials(self):
        """Pairs of inputs and ONNX Runtime's outputs. Empty if they cannot show a fault."""
        pairs = []
        with suppress(Exception):  # no inputs can be drawn, or ONNX Runtime cannot load it
            runtime = harness.onnxruntime_session(self.model)
            plain = self._own_samples()
            if len(plain) < 2:
                plain = [*plain, *harness.sample_inputs(self.model, count=3)]
            for feeds in (*plain, *_harder(plain[-1])):
                with suppress(Exception):  # the model is not meant for these
                    pairs.append((feeds, runtime.run(None, feeds)))
        sizes = {tuple(map(np.shape, feeds.values())) for feeds, _ in pairs}
        are_tensors = all(isinstance(each, np.ndarray) for _, outputs in pairs for each in outputs)
        return pairs if are_tensors and len(sizes) > _is_symbolic(self.model) else []

    def is_right_on(self, backend):
        if not self.trials:
            return False
        samples, expected = map(list, zip(*self.trials, strict=True))
        fault = harness.backend_fault(backend, self.model, samples, expected, timeout=30)
        return not fault or isinstance(fault, harness.Imprecision)


def _harder(feeds):
    """Large values show overflows, and halves show ties and rounding."""
    for harden in (lambda x: x * 100, lambda x: np.round(x * 2) / 2):
        yield {
            name: np.asarray(harden(x), x.dtype) if x.dtype.kind == "f" else x for name, x in feeds.items()
        }


def _is_symbolic(model):
    dims = (dim for each in harness.live_inputs(model) for dim in each.type.tensor_type.shape.dim)
    return any(dim.dim_value < 0 or not dim.HasField("dim_value") for dim in dims)


def outcome_of(model, target):
    """With what there is to say about it. A model counts as pinned if the refusal asks for its sizes."""
    try:
        report = legalize.legalize(model, target, verify="off").report
    except legalize.LegalizeError as error:
        return PINNED if "--input-shape" in str(error) else REFUSED, " ".join(str(error).split())
    rules = [rule for each in report.passes for rule in each.rules]
    return CHANGED if report.changed else KEPT, ", ".join(rules)
