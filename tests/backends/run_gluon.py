"""A driver for MXNet's other importer."""

import os

os.environ["MXNET_ENGINE_TYPE"] = "NaiveEngine"

import mxnet as mx
import numpy as np
from mxnet.contrib.onnx import import_to_gluon

FORK = True


def run(path, feeds):
    result = import_to_gluon(path, mx.cpu())(*[mx.nd.array(np.atleast_1d(array)) for array in feeds.values()])
    return [output.asnumpy() for output in (result if isinstance(result, list) else [result])]
