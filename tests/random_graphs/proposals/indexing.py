"""Gathers, scatters and patterns."""

from tests.random_graphs.proposals.common import ANY, axis_of, maybe, proposes, shuffled, unlisted


def indices(g, shape, size, negative=True):
    """Constant ones may count from the end. Those that arrive at run time do not, which is a stated condition."""
    if g.random.random() < 0.4:
        made = g.input(shape, "int64", 0, size)
        g.tensors.pop()
        return made
    return g.weight(shape, "int64", -size if g.opset >= 11 and negative else 0, size)


@proposes("Gather")
def gather(g, op):
    x = g.pick(ANY) if g.random.random() < 0.8 else g.weight([7, 4])
    axis = axis_of(g, x)
    g.op(op, x, indices(g, g.random.choice([[], [1], [3], [2, 2]]), x.least(axis)), axis=axis)


@proposes("GatherElements")
def gather_elements(g, op):
    x = g.pick("fi")
    axis = axis_of(g, x)
    g.op(
        op,
        x,
        indices(
            g, [2 if each == axis % x.rank else size for each, size in enumerate(x.shape)], x.least(axis)
        ),
        axis=axis,
    )


@proposes("GatherND")
def gather_nd(g, op):
    x = g.pick(ANY, range(1, 6))
    depth = g.random.randint(1, min(x.rank, 2))
    g.op(op, x, indices(g, [3, depth], min(map(x.least, range(depth)))))


@proposes("ScatterND")
def scatter_nd(g, op):
    x = g.pick("f", range(1, 5))
    rows = g.random.sample(range(x.least(0)), 1 + (x.least(0) > 2))
    g.op(
        op,
        x,
        g.constant([[row] for row in rows], "int64"),
        g.input([len(rows), *x.shape[1:]]),
        reduction=maybe(g, None, "add"),
    )


@proposes("Scatter ScatterElements")
def scatter_elements(g, op):
    x = g.pick("fi", range(1, 5))
    axis = axis_of(g, x)
    shape = [1 if each == axis % x.rank else size for each, size in enumerate(x.shape)]
    places = indices(g, shape, x.least(axis))
    updates = g.input(places.shape, x.dtype)
    g.op(op, x, places, updates, axis=axis, reduction=maybe(g, None, None, "add", "mul", "max"))


@proposes("ReverseSequence")
def reverse_sequence(g, op):
    x, (batch, time) = g.pick("fi", range(2, 5)), shuffled(g, 0, 1)
    with unlisted(g):
        lengths = g.input([x.shape[batch]], "int64", 1, x.least(time) + 1)
    g.op(op, x, lengths, batch_axis=batch, time_axis=time)


@proposes("EyeLike")
def eye_like(g, op):
    x = g.pick("fi", [2])
    g.op("Add", x, g.op(op, x, k=maybe(g, 1, -1)))


@proposes("OneHot")
def one_hot(g, op):
    g.op(
        op, indices(g, [2, 3], 4), g.constant(4, "int64"), g.constant([-1, 2], "float32"), axis=maybe(g, 0, 1)
    )


@proposes("Trilu")
def trilu(g, op):
    g.op(op, g.pick(ANY, range(2, 6)), k=maybe(g, 1, -1), upper=maybe(g, 0))
