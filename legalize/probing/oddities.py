"""Small models that go wrong for what surrounds a node, or for the lack of any."""

from __future__ import annotations

from legalize.probing.parsing import parse, with_weights
from legalize.probing.probes import Probe, sampled

_MODELS = (
    # Nothing is left to compute.
    "g () => (float[2,2] y) <float[2,2] y = {1, 2, 3, 4}> {}",
    "g (float[3,2] x) => (float[2,2] y) <float[2,2] y = {1, 2, 3, 4}> {}",
    "g () => (float[2,2] y) <float[2,2] c = {1, 2, 3, 4}> { y = Neg(c) }",
    "g (float[3,2,4] x) => (int64[3] y) { y = Shape(x) }",
    "g (float[3,0] x) => (float[3,0] y) { y = Tanh(x) }",
    "g (float[3,2] x) => (float[3,2] y, float[3,2] z) { y = Relu(x) z = Identity(y) }",
    # One tensor is both operands.
    *(f"g (float[4,4] x) => (float[4,4] y) {{ y = {op}(x, x) }}" for op in ("Mul", "Add", "Sub", "MatMul")),
    "g (float[4,4] x) => (float[4,8] y) { r = Relu(x) y = Concat<axis = 1>(r, r) }",
    # A backend that keeps every number in a wider dtype may skip a Cast.
    """g (float[4,4] x) => (float[4,4] y)
       { half = Cast<to = 10>(x) back = Cast<to = 1>(half) y = Sub(back, x) }""",
    *(
        f"""g (float[4,4] x) => (float[4,4] y) <int32[4] c = {{300, 70000, -200, 129}}>
            {{ i = Cast<to = 6>(x) j = Add(i, c) k = Cast<to = {code}>(j) y = Cast<to = 1>(k) }}"""
        for code in (2, 3, 5, 9)
    ),
    """g (float[2,3] x) => (float[2,3] y) <uint8[3] c = {3, 130, 255}> { f = Cast<to = 1>(c) y = Mul(x, f) }""",
    # A backend that computes on integers as floats may still store them as they are.
    *(
        f"g ({dtype}[2,3] x) => ({dtype}[2,3] y) <{dtype}{stored}> {{ y = {op}(x, c) }}"
        for op in ("Add", "Sub", "Mul")
        for dtype in ("int64", "int32")
        for stored in (" c = {3}", "[3] c = {2, 5, 3}")
    ),
    # Sizes are computed, as exporters do it.
    *(
        f"""g (float[{batch},3,4] x) => (float[{batch},12] y) <int64 first = {{0}}, int64[1] rest = {{-1}}>
            {{ sizes = Shape(x) n = Gather(sizes, first) row = Unsqueeze<axes = [0]>(n)
               shape = Concat<axis = 0>(row, rest) y = Reshape(x, shape) }}"""
        for batch in (2, "N")
    ),
    *(
        f"""g (float[{batch},3] x, float[1,3] w) => (float[{batch},3] y)
            {{ sizes = Shape(x) zeros = ConstantOfShape(sizes) wide = Expand(w, sizes)
               sum = Add(zeros, wide) y = Mul(sum, x) }}"""
        for batch in (2, "N")
    ),
)


def oddities() -> list[Probe]:
    return [probe for text in _MODELS if (probe := sampled(with_weights(parse(text))))]
