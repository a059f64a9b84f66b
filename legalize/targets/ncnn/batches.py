"""ncnn keeps the batch apart from a tensor's axes, and pnnx guesses which tensors have one."""

from __future__ import annotations

from legalize.analysis.slices import cuts
from legalize.ir.graph import Node
from legalize.targets.common._copies import source
from legalize.targets.limit import limit


@limit("""
    g (float[2,3,4,4] x, float[3,3,1,1] w, float[2,3,4,4] w_samples) => (float[2,3,4,4] y) {
        features = Conv<kernel_shape = [1, 1]>(x, w)
        y = Add(features, w_samples)
    }
""")
def constant_with_batch(node: Node) -> bool:
    """the target takes the batch of a constant operand for one more axis."""
    if node.op == "Concat":
        return node.output.rank > 2 and any(each.is_constant and each.shape[0] != 1 for each in node.inputs)
    if node.op not in ("Add", "Sub", "Mul", "Div", "Max", "Min") or len(node.inputs) != 2:
        return False
    constant, other = sorted(node.inputs, key=lambda each: not each.is_constant)
    return (
        constant.is_constant and constant.rank == other.rank > 2 and constant.shape[0] == other.shape[0] != 1
    )


@limit("""
    g (float[1,4,5,5] x, float[1,1,1,1] w, float[2,8,1,1] w_mix) => (float[1,2,5,5] y)
        <int64[4] planes = {4,1,5,5}, int64[4] image = {1,4,5,5}> {
        apart = Reshape(x, planes)
        filtered = Conv<kernel_shape = [1, 1]>(apart, w)
        together = Reshape(filtered, image)
        joined = Concat<axis = 1>(together, x)
        y = Conv<kernel_shape = [1, 1]>(joined, w_mix)
    }
""")
def channels_as_batch(node: Node) -> bool:
    """the target loses track of the batch where a convolution takes the channels for one."""
    x = node.inputs[0]
    before = source(x, ("Reshape", "Concat", "Pad"))
    return x.shape[1] == 1 and x.shape[0] != 1 and before.shape[:1] != x.shape[:1]


@limit("""
    g (float[2,1,4] x, float[4,3] w) => (float[1,3] y) <int64[2] row = {1, 4}> {
        first = Slice<axes = [0], starts = [0], ends = [1]>(x)
        state = Reshape(first, row)
        y = MatMul(state, w)
    }
""")
def cut_along_batch(node: Node) -> bool:
    """the target may take the first axis for the batch, which it can neither cut nor join."""
    whole = node.output if node.op == "Concat" else node.inputs[0]
    axes = [cut.axis for cut in cuts(node)] if node.op == "Slice" else [node.axis()]
    return 0 in axes and whole.rank > 1 and whole.shape[0] != 1


@limit("""
    g (float[1,2,4] x, float[1,3,4] past, float[4,4] w) => (float[1,5,4] y)
        <int64[2] rows = {2, 4}, int64[3] sequence = {1, 2, 4}> {
        tokens = Reshape(x, rows)
        mixed = MatMul(tokens, w)
        keys = Reshape(mixed, sequence)
        y = Concat<axis = 1>(past, keys)
    }
""")
def rows_as_batch(node: Node) -> bool:
    """the target takes the rows of a dense layer, or a list of indices, for the batch, even within one sample."""
    if node.op == "Gather":
        (stored, x), flat_rank = node.inputs, 1
    else:
        (x, stored), flat_rank = node.inputs, 2
    is_flat = stored.is_constant and stored.rank == 2 and x.rank == flat_rank
    return is_flat and x.shape[0] != 1 and source(x, ("Reshape",)).shape[:1] == (1,)
