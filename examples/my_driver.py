"""A driver: how to run a model on a backend, here OpenCV. It runs in the backend's own Python."""

import cv2


def load(path, outputs):
    net = cv2.dnn.readNetFromONNX(path)

    def run(feeds):
        for name, array in feeds.items():
            net.setInput(cv2.Mat(array.astype("float32"), wrap_channels=False), name)
        return list(net.forward(outputs))

    return run
