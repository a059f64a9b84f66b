"""OpenVINO's CPU plugin, in float32."""

from typing import Any, Callable, Dict, List

import numpy as np
from openvino.runtime import Core, get_version

FORK = True
VERSION = get_version().partition("-")[0]


def load(path: str, outputs: List[str]) -> Callable[[Dict[str, Any]], List[Any]]:
    core = Core()
    compiled = core.compile_model(
        core.read_model(path), "CPU", {"ENFORCE_BF16": "NO", "CPU_THREADS_NUM": "1"}
    )

    request = compiled.create_infer_request()  # once the core is gone, it only takes fixed sizes

    names = {name for port in compiled.inputs for name in port.get_names()}  # it drops an unused input

    def run(feeds: Dict[str, Any]) -> List[Any]:
        # A lone input goes by position, since it can lose its name.
        read = {name: array for name, array in feeds.items() if name in names}
        request.infer(list(feeds.values()) if len(feeds) == len(compiled.inputs) == 1 else read)
        return [np.array(request.get_output_tensor(index).data) for index in range(len(compiled.outputs))]

    return run
