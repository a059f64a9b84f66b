"""Making the cuts: from the user's model to the one that is then legalized."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from legalize.cutting import interface
from legalize.cutting.cuts import Cuts
from legalize.cutting.draws import Draw, feed_draws, random_nodes
from legalize.cutting.guards import drop_guards
from legalize.cutting.splitting import Parts
from legalize.executor.registry import Array
from legalize.io.document import Document
from legalize.ir.exporting import export_model
from legalize.ir.loading import load
from legalize.reporting.phrases import count
from legalize.targets.target import Target


@dataclass(frozen=True)
class Tailored:
    original: Document
    cuts: Cuts
    document: Document
    """With all cuts but the split."""
    values: Mapping[str, Array]
    draws: Sequence[Draw]
    guards: int
    """How many guards against NaN went."""
    parts: Parts | None = None

    @property
    def front(self) -> Document:
        """What is to be legalized."""
        return self.parts.front if self.parts else self.document

    def caveats(self) -> Iterator[str]:
        yield from (each.caveat for each in self.draws)
        if self.guards:
            yield f"no NaN may arise, as --assume-finite vouches: {count(self.guards, 'guard')} against it went"
        if self.parts and (nodes := len(self.parts.rest.skeleton.graph.node)):
            yield f"the rest, of {count(nodes, 'node')}, is not legalized and needs a full runtime"
        elif self.parts:
            yield "the whole model is in front, so the rest only passes its outputs on"


def tailor(original: Document, cuts: Cuts, target: Target) -> Tailored | None:
    """None if there is nothing to do but to pin shapes, which loading does. Raises LegalizeError."""
    asked = (cuts.input_values, cuts.end_at, cuts.split)
    if not any((*asked, cuts.lift_scalars, cuts.random_as_input, cuts.assume_finite)):
        return None
    model = load(original, cuts.input_shapes)
    arrays = interface.read_values(cuts.input_values, model)
    values = {value.name: array for value, array in arrays.items()}
    if arrays:
        interface.fix_inputs(model, arrays)
    if cuts.end_at:
        interface.end_at(model, cuts.end_at)
    guards = drop_guards(model, target) if cuts.assume_finite else 0
    draws = feed_draws(model) if cuts.random_as_input and random_nodes(model) else []
    lifts = cuts.lift_scalars and bool(interface.scalars(model))
    if lifts:
        interface.lift_scalars(model)
    if not any((*asked, guards, draws, lifts)):
        return None
    document = replace(export_model(model), data_files=original.data_files, repairs=model.repairs)
    return Tailored(original, cuts, document, values, draws, guards)
