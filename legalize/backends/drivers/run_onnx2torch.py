"""onnx2torch, which makes a PyTorch module of the model."""

from typing import Any, Callable, Dict, List

import onnx
import onnx2torch
import torch

FORK = True
EXACT_TYPES = True


def load(path: str, outputs: List[str]) -> Callable[[Dict[str, Any]], List[Any]]:
    torch.set_grad_enabled(False)
    module = onnx2torch.convert(onnx.load(path)).eval()

    def run(feeds: Dict[str, Any]) -> List[Any]:
        results = module(*map(torch.from_numpy, feeds.values()))
        return [each.detach().numpy() for each in ([results] if torch.is_tensor(results) else results)]

    return run
