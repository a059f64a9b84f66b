"""How much work a model may ask for. Each is far above what real models need; docs/limits.md explains them."""

NESTING = 32
"""Levels of subgraphs and function calls."""
RANK = 32
INLINED_NODES = 200_000
"""Nodes that expanding a model's functions may add."""
UNROLLED_STEPS = 4096
"""Steps of one loop or recurrence that a rule may write out."""
REPLACEMENT_NODES = 200_000
"""Nodes that may be built in place of one node, abandoned attempts included."""
FOLDED_BYTES = 256 * 2**20
"""What one new constant may take beyond the constants that it is made from."""
VERIFIED_TENSOR_BYTES = 2**29
"""The largest activation that verification computes."""
VERIFIED_LIVE_BYTES = 2**31
"""The activations that verification holds at one time."""
VERIFIED_LOOP_BYTES = 2**31
"""All that loop bodies compute in one verification run."""
VERIFIED_PRODUCTS = 2**38
"""Multiplications in the convolutions, matrix products and recurrences of one verification run."""
VERIFIED_ITERATIONS = 20_000
"""Runs of loop bodies in one verification run."""
ONE_HOT_ELEMENTS = 2**30
"""Of the matrix that stands in for a Gather. The backend must hold several such tensors of 4 GiB."""
