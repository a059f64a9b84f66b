"""Shapes of the contrib ops. Where a rule declines, the model's own declaration counts."""

from __future__ import annotations

from legalize.analysis.shape_rules.table import shape_rule
from legalize.ir.graph import Node
from legalize.ir.sizes import Shape


@shape_rule(
    "com.microsoft::Gelu", "com.microsoft::BiasGelu", "com.microsoft::FastGelu", "com.microsoft::QuickGelu"
)
def _unchanged(node: Node) -> list[Shape]:
    return [node.inputs[0].shape]
