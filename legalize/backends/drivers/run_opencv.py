"""OpenCV's dnn module."""

from typing import Any, Callable, Dict, List

import cv2
import numpy as np

FORK = True
VERSION = cv2.__version__


def load(path: str, outputs: List[str]) -> Callable[[Dict[str, Any]], List[Any]]:
    net = cv2.dnn.readNetFromONNX(path)

    def run(feeds: Dict[str, Any]) -> List[Any]:
        for name, array in feeds.items():
            # Old bindings read a plain array of rank 3 as an image with channels.
            net.setInput(cv2.Mat(np.ascontiguousarray(array, np.float32), wrap_channels=False), name)
        return list(net.forward(outputs))

    return run
