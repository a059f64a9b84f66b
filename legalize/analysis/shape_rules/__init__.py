"""Output shapes for the ops where ONNX's own inference loses track of symbolic sizes.

A rule returns one shape per output, raises Decline to leave the node to ONNX, or ValueError if it is invalid.
"""

from legalize.analysis.shape_rules import contrib, movement, quantized, spatial  # noqa: F401  (they fill the table)
from legalize.analysis.shape_rules.arithmetic import BROADCASTING_OPS, REDUCING_OPS, UNARY_OPS, reduced_axes
from legalize.analysis.shape_rules.table import DTYPE_RULES, SHAPE_RULES

__all__ = ["BROADCASTING_OPS", "DTYPE_RULES", "REDUCING_OPS", "SHAPE_RULES", "UNARY_OPS", "reduced_axes"]
