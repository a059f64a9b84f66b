"""Growth with the number of nodes, and memory on a 3 GB model: `python -m benchmarks.scale [nodes|large]`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import measure, medians

LAYERS, WIDTH = 48, 4096


def write_chain(path, count):
    """A chain in which every other node is a Pow that Caffe2 cannot run, all with one shared exponent."""
    from onnx import TensorProto, helper, save

    nodes = []
    for index in range(0, count, 2):
        nodes.append(helper.make_node("Pow", [f"t{index}", "three"], [f"t{index + 1}"]))
        nodes.append(helper.make_node("Cos", [f"t{index + 1}"], [f"t{index + 2}"]))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 8])] for name in ("t0", f"t{count}")]
    graph = helper.make_graph(
        nodes, "chain", *ends, [helper.make_tensor("three", TensorProto.FLOAT, [], [3])]
    )
    save(helper.make_model(graph, ir_version=4, opset_imports=[helper.make_opsetid("", 9)]), path)


def write_large(path):
    """Layers of MatMul, LayerNormalization and Gelu at opset 20, with 3 GiB of external weights."""
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper, save

    random, nodes = np.random.default_rng(0), []
    weights = [numpy_helper.from_array(np.ones(WIDTH, "float32"), "gain")]
    with path.with_suffix(".data").open("wb") as file:
        for layer in range(LAYERS):
            weight = TensorProto(name=f"w{layer}", dims=[WIDTH, WIDTH], data_type=TensorProto.FLOAT)
            weight.data_location = TensorProto.EXTERNAL
            for key, value in (
                ("location", Path(file.name).name),
                ("offset", file.tell()),
                ("length", 4 * WIDTH**2),
            ):
                weight.external_data.add(key=key, value=str(value))
            file.write(random.standard_normal((WIDTH, WIDTH), "float32").data)
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"t{layer}", weight.name], [f"m{layer}"]))
            nodes.append(helper.make_node("LayerNormalization", [f"m{layer}", "gain"], [f"n{layer}"]))
            nodes.append(helper.make_node("Gelu", [f"n{layer}"], [f"t{layer + 1}"]))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 16, WIDTH])]
        for name in ("t0", f"t{LAYERS}")
    ]
    graph = helper.make_graph(nodes, "large", *ends, weights)
    save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)]), path)


def job(path, target):
    return "-m", "legalize", path, "-o", path.with_name("out.onnx"), "--target", target


def write_apart(call):
    measure("-c", f"from pathlib import PosixPath; from benchmarks.scale import *; {call}")


def nodes(folder):
    paths = {count: folder / f"{count}.onnx" for count in (10_000, 100_000)}
    for count, path in paths.items():
        write_apart(f"write_chain({path!r}, {count})")
    small, large = medians({count: job(path, "caffe2@1.10") for count, path in paths.items()}, 1).values()
    print(
        f"10,000 nodes: {small}\n100,000 nodes: {large}\nratio of times: {large.seconds / small.seconds:.1f}"
    )


def large(folder):
    path = folder / "large.onnx"
    write_apart(f"write_large({path!r})")
    print(f"{path.with_suffix('.data').stat().st_size / 1e9:.2f} GB model: {measure(*job(path, 'opset@11'))}")


if __name__ == "__main__":
    for part in (nodes, large):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))
