"""RKNN Toolkit2: a build for the RK3588 without quantization, run in its simulator, in float16."""

from typing import Any, Callable, Dict, List

import onnx
from rknn.api import RKNN

FORK = True


def load(path: str, outputs: List[str]) -> Callable[[Dict[str, Any]], List[Any]]:
    builds: Dict[Any, Any] = {}

    def run(feeds: Dict[str, Any]) -> List[Any]:
        shapes = tuple(array.shape for array in feeds.values())
        if shapes not in builds:
            builds[shapes] = _build(path, feeds)
        return list(builds[shapes].inference(inputs=list(feeds.values()), data_format=["nchw"] * len(feeds)))

    return run


def _build(path: str, feeds: Dict[str, Any]) -> Any:
    declared = [each for each in onnx.load(path, load_external_data=False).graph.input if each.name in feeds]
    is_static = all(dim.dim_value for each in declared for dim in each.type.tensor_type.shape.dim)
    sizes = {"inputs": list(feeds), "input_size_list": [list(array.shape) for array in feeds.values()]}
    toolkit = RKNN(verbose=False)
    toolkit.config(target_platform="rk3588")
    if toolkit.load_onnx(model=path, **({} if is_static else sizes)):
        raise RuntimeError("load_onnx failed")
    if toolkit.build(do_quantization=False) or toolkit.init_runtime():
        raise RuntimeError("the build failed")
    return toolkit
