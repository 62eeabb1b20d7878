"""Running a model's network with ONNX Runtime."""

import os
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from phenostream.errors import InputError
from phenostream.models.bundle import Model

NETWORK = "model.onnx"
DEVICE = "PHENOSTREAM_DEVICE"
"""The variable that tells a worker process where to run networks."""
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}

Network = Callable[[np.ndarray], list[np.ndarray]]


def check_device(device: str) -> None:
    if device not in _PROVIDERS:
        raise InputError(f"--device {device} is not cpu or cuda")
    if device == "cuda":
        import onnxruntime

        if _PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise InputError("--device cuda needs a GPU and the onnxruntime-gpu package")


def open_network(graph: bytes, threads: int = 1) -> Network:
    """One thread by default: fields are spread over processes, and ONNX Runtime would otherwise take every core."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    check_device(device := os.environ.get(DEVICE, "cpu"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # Both keep memory for every input size that they have seen.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=[_PROVIDERS[device]])
    except Exception as error:  # Its errors share no narrower class.
        raise InputError(f"the model's network cannot be loaded ({str(error)[:200]})") from error
    if session.get_providers()[0] != _PROVIDERS[device]:
        raise InputError("--device cuda: no usable GPU was found")
    return lambda images: session.run(None, {"images": images})


@lru_cache(maxsize=4)
def network_of(model: Model) -> Network:
    return open_network(model.files.get(NETWORK, b""))
