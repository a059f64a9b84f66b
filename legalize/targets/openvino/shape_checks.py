"""Where OpenVINO rejects valid shapes when it loads a model."""

from __future__ import annotations

from legalize.analysis.windows import windows
from legalize.ir.faults import ARGUMENT
from legalize.ir.graph import Node
from legalize.ir.sizes import bounds, static
from legalize.targets.limit import limit

_TRIAL_SIZE = 64


@limit("g (float[1,1,N] x, float[2,1,65] w) => (float[1,2,?] y) { y = Conv<kernel_shape = [65]>(x, w) }")
def window_beyond_trial_size(node: Node) -> bool:
    """the target first tries 64 for a symbolic size, and fails if the window is longer."""
    static(
        each.size for each in windows(node) if each.span > _TRIAL_SIZE + bounds(each.before + each.after)[0]
    )
    return False  # at fixed sizes, that is: `static` declines at others, and names them


@limit(
    'g (float[2,5,1] x) => (float[2,9,1] y) { y = Pad<mode="reflect", pads=[0,2,0,0,2,0]>(x) }',
    ARGUMENT.of("mode"),
)
def reflection_beside_single_element(node: Node) -> bool:
    """the target does not reflect if an axis after the second has the size 1, even one that is not padded."""
    return node.attr("mode") == "reflect" and 1 in node.inputs[0].shape[2:]
