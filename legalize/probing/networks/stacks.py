"""Random network-like models of 10 to 40 nodes, some of whose inner tensors are outputs too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from random import Random

from legalize.probing.networks import image_blocks, token_blocks
from legalize.probing.networks.growing import GrowingGraph, Size, Tensor

SYMBOLIC = ("none", "batch", "length", "image", "named-image")
"""Which sizes are symbolic. With `image`, skip connections need the height and width to be multiples of 2 to 32.
With `named-image`, the dimensions' names say so, as in `8*h`."""
FEWEST_NODES, MOST_NODES = 10, 40

_OPSETS = (9, 9, 10, 11, 11, 12, 13, 13, 14, 16, 17, 17, 18, 20, 21)
_LARGEST_TENSOR = 100_000
_BATCH, _LENGTH = (2, 3), (5, 8)


def grow(
    random: Random, symbolic: str, kind: type[GrowingGraph] = GrowingGraph
) -> tuple[GrowingGraph, list[Tensor]]:
    """A graph, and the tensors for it to return. `symbolic` is one of SYMBOLIC."""
    while True:
        is_image = "image" in symbolic or (symbolic != "length" and random.random() < 0.6)
        graph = (_image_network if is_image else _token_network)(random, symbolic, kind)
        if graph is not None and FEWEST_NODES <= len(graph.nodes) <= MOST_NODES:
            ends = graph.ends()
            inner = [
                each
                for each in graph.tensors
                if each not in (*graph.inputs, *ends) and each.dtype.kind == "f"
            ]
            return graph, [*ends, *random.sample(inner, random.choice([0, 1, 1, 2, 3]))]


def _image_network(random: Random, symbolic: str, kind: type[GrowingGraph]) -> GrowingGraph | None:
    levels = random.randint(1, 5) if "image" in symbolic else random.choice([0, 0, 0, 1, 2])
    multiple = 2**levels
    unit = max(multiple, 4)
    height: Size
    width: Size
    if "image" in symbolic:
        height, width = (unit, 2 * unit), (3 * unit, unit)
        names = (f"{multiple}*h", f"{multiple}*w") if symbolic == "named-image" else ("height", "width")
        symbols = dict(zip(names, (height, width), strict=True))
    else:
        height, width = (multiple * random.randint(8 // multiple, 16 // multiple) for _ in range(2))
        symbols = {}
    graph = kind(random, random.choice(_OPSETS), {"batch": _BATCH, **symbols}, _LARGEST_TENSOR)
    is_batched = symbolic == "batch" or (symbols and random.random() < 0.3)
    x = graph.input(
        [_BATCH if is_batched else random.choice([1, 1, 2]), random.choice([1, 3, 4]), height, width]
    )
    x = image_blocks.convolution(graph, x)
    if (start := graph.attempt(image_blocks.hourglass, x, levels) if levels else x) is None:
        return None
    x = _stack(graph, start, image_blocks.BLOCKS)
    if random.random() < 0.6:
        graph.attempt(random.choice(image_blocks.HEADS), x)
    return graph


def _token_network(random: Random, symbolic: str, kind: type[GrowingGraph]) -> GrowingGraph:
    graph = kind(random, random.choice(_OPSETS), {"batch": _BATCH, "length": _LENGTH}, _LARGEST_TENSOR)
    is_batched = symbolic == "batch" or (symbolic == "length" and random.random() < 0.5)
    shape: list[Size] = [_BATCH if is_batched else random.choice([1, 1, 2])]
    if symbolic == "length" or random.random() < 0.75:
        shape.append(_LENGTH if symbolic == "length" else random.randint(3, 7))
    width = random.choice([8, 12, 16])
    if random.random() < 0.4:
        x = graph.op("Gather", graph.weight([20, width]), graph.input(shape, "int64", 0, 20))
    else:
        x = graph.input([*shape, width])
    x = _stack(graph, x, token_blocks.BLOCKS)
    if random.random() < 0.5:
        graph.attempt(token_blocks.classifier, x)
    return graph


def _stack(graph: GrowingGraph, x: Tensor, blocks: Sequence[Callable[..., Tensor]]) -> Tensor:
    wanted = graph.random.randint(FEWEST_NODES, MOST_NODES - 8)
    while len(graph.nodes) < wanted:
        x = graph.attempt(graph.random.choice(blocks), x) or x
    return x
