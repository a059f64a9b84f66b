"""ncnn in float32, with the converter of the pnnx wheel, which needs no PyTorch."""

import importlib.util
import os
import re
import shutil
import subprocess
from typing import Any, Callable, Dict, List, Tuple

import ncnn
import numpy as np

FORK = True
VERSION = ncnn.__version__

_PACKAGE = importlib.util.find_spec("pnnx")  # to import it would import PyTorch
if _PACKAGE is None or _PACKAGE.origin is None:
    raise ImportError("No module named 'pnnx'")
_CONVERTER = os.path.join(os.path.dirname(_PACKAGE.origin), "pnnx")


def load(path: str, outputs: List[str]) -> Callable[[Dict[str, Any]], List[Any]]:
    shutil.copyfile(path, "m.onnx")  # pnnx writes beside its input
    converted: Dict[str, Tuple[Any, str, List[str]]] = {}

    def run(feeds: Dict[str, Any]) -> List[Any]:
        types = ",".join(map(_type_of, feeds.values()))
        if types not in converted:
            converted[types] = _convert(types)
        return _extract(*converted[types], list(feeds.values()))

    return run


def _type_of(array: Any) -> str:
    dtype = "bool" if array.dtype.kind == "b" else f"{array.dtype.kind}{8 * array.itemsize}"
    return str(list(array.shape)).replace(" ", "") + dtype


def _convert(types: str) -> Tuple[Any, str, List[str]]:
    """The net, the script in which pnnx shows how to call it, and the dtypes of the outputs."""
    subprocess.run([_CONVERTER, "m.onnx", f"inputshape={types}", "fp16=0"], check=True)
    net = ncnn.Net()
    net.opt.num_threads = 1
    for option in ("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_storage"):
        setattr(net.opt, option, False)
    if net.load_param("m.ncnn.param") or net.load_model("m.ncnn.bin"):
        raise RuntimeError("ncnn cannot load what pnnx wrote")
    with open("m_ncnn.py") as script, open("m.pnnx.param") as graph:
        return net, script.read(), _output_kinds(graph.read())


def _output_kinds(graph: str) -> List[str]:
    """A Mat has no dtype, and integers come back as their bits."""
    return re.findall(r"^pnnx\.Output .*\)(\w)\w*$", graph, re.MULTILINE)


def _extract(net: Any, script: str, kinds: List[str], inputs: List[Any]) -> List[Any]:
    extractor, results = net.create_extractor(), []
    for index, call in re.findall(r'ex\.input\("in(\d+)"(.*)', script):
        array = inputs[int(index)]
        array = np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else np.int32)
        extractor.input(f"in{index}", ncnn.Mat(array, **_batch_axis(call)).clone())
    for name, call in re.findall(r'ex\.extract\("(\w+)"\)\n(.*)', script):
        status, result = extractor.extract(name)
        if status:
            raise RuntimeError(f"extract returned {status}")
        results.append(np.array(result.numpy(**_batch_axis(call))))
    integers = {position for position, kind in enumerate(kinds) if kind == "i"}
    return [each.view(np.int32) if at in integers else each for at, each in enumerate(results)]


def _batch_axis(call: str) -> Dict[str, int]:
    found = re.search(r"batch_index=(\d+)", call)
    return {"batch_index": int(found[1])} if found else {}
