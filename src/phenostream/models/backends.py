"""Opening a model's network: with ONNX Runtime, with torch, or on a TorchServe."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model
from phenostream.models.network import BACKEND, NETWORK, THREADS, Network, require_torch

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def choose_backend(device: str) -> str:
    """Raises `InputError` unless it can run on that device. Nothing falls back to the CPU."""
    backend = os.environ.get(BACKEND)
    if device not in _PROVIDERS or backend not in (None, "", "onnx", "torch", "torchserve"):
        raise InputError(f"--device is cpu or cuda, and {BACKEND} is onnx, torch or torchserve")
    if device == "cuda" and backend != "torchserve":
        import onnxruntime

        in_onnx = _PROVIDERS[device] in onnxruntime.get_available_providers()
        backend = backend or ("torch" if not in_onnx and find_spec("torch") else "onnx")
        if backend == "onnx" and not in_onnx:
            raise InputError("--device cuda needs a GPU, and either torch or onnxruntime-gpu")
    if backend == "torch":
        require_torch()
        from phenostream.models.networks.backend import check_device

        check_device(device)
    return backend or "onnx"


def open_network(graph: bytes, threads: int = 1, device: str = "cpu") -> Network:
    """One thread by default: fields are spread over processes, and ONNX Runtime would otherwise take every core."""
    import onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

    onnxruntime.disable_telemetry_events()
    # Such a graph takes its ranges from the whole batch, so that one input would change another's result.
    singly = b"DynamicQuantizeLinear" in graph
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1 if singly else threads, 4
    # Both keep memory for every input size that they have seen.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = singly
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=[_PROVIDERS[device]])
    except Exception as error:  # Its errors share no narrower class.
        raise InputError(f"the model's network cannot be loaded ({str(error)[:200]})") from error
    if session.get_providers()[0] != _PROVIDERS[device]:
        raise InputError("--device cuda: no usable GPU was found")
    each = ThreadPoolExecutor(threads).map if threads > 1 else map

    def run(images: np.ndarray) -> list[np.ndarray]:
        try:
            return list(session.run(None, {"images": images.astype(np.float32, copy=False)}))
        except InvalidArgument as error:
            raise InputError("the model's manifest does not fit its network") from error

    def run_singly(images: np.ndarray) -> list[np.ndarray]:
        return list(map(np.concatenate, zip(*each(run, images[:, None]), strict=True)))

    return run_singly if singly else run


def open_model(model: Model, backend: str, device: str) -> Network:
    if backend == "torchserve":
        from phenostream.models.torchserve import remote_network

        return remote_network(model)
    if backend == "torch":
        require_torch()
        from phenostream.models.networks.backend import load

        return load(model, device)
    return open_network(model.files.get(NETWORK, b""), int(os.environ.get(THREADS, 1)), device)
