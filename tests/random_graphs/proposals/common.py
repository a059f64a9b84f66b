"""The table of proposals, and the random choices that they share."""

from contextlib import contextmanager

from legalize.probing.probes import Unfit

PROPOSALS = {}
ANY = "fib"


def proposes(names):
    def register(function):
        PROPOSALS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def maybe(g, *choices):
    """One of the choices, or None to leave the argument out."""
    return g.random.choice([None, *choices])


def axis_of(g, x):
    if not x.rank:
        raise Unfit
    return g.random.randrange(-x.rank if g.opset >= 11 else 0, x.rank)


def axes_of(g, x):
    axes = g.random.sample(range(x.rank), g.random.randint(1, min(x.rank, 3)))
    return [axis - x.rank if g.opset >= 11 and g.random.random() < 0.3 else axis for axis in axes]


def partner(g, x, dtype=None, low=None, high=None):
    """A constant, a new input or an earlier tensor that may broadcast with x."""
    dtype = dtype or x.dtype
    shape = [size if g.random.random() < 0.6 else 1 for size in x.shape][g.random.choice([0, 0, 1, 2, 9]) :]
    if g.random.random() < 0.15:
        shape = [3 if size == 1 else size for size in shape]
    alike = [each for each in g.tensors if each.dtype == dtype and each is not x]
    kind = g.random.random()
    if kind < 0.3 and alike and low is None:
        return g.random.choice(alike)
    return g.input(shape, dtype, low, high) if kind < 0.5 else g.weight(shape, dtype, low, high)


def shuffled(g, *items):
    return g.random.sample(items, len(items))


@contextmanager
def unlisted(g):
    """Keeps what is made inside out of the pool of tensors, as befits sizes and indices."""
    count = len(g.tensors)
    yield
    del g.tensors[count:]


def size_of(g, x, axis):
    """A size of shape `(1,)`, in one of the ways that exporters compute it."""
    with unlisted(g):
        match g.random.randrange(4):
            case 0:
                return g.op("Slice", g.op("Shape", x), starts=[axis], ends=[axis + 1], axes=[0])
            case 1 if g.opset >= 15:
                return g.op("Shape", x, start=axis, end=axis + 1)
        size = g.op("Gather", g.op("Shape", x), g.constant(axis, "int64"), axis=0)
        return g.op("Unsqueeze", size, axes=[0])


def sizes_of(g, *sizes):
    """Numbers and computed sizes, joined."""
    with unlisted(g):
        parts = [g.constant([size], "int64") if isinstance(size, int) else size for size in sizes]
        return g.op("Concat", *parts, axis=0)
