"""Opening a model's network: with ONNX Runtime, with torch, or on a TorchServe."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model
from phenostream.models.network import BACKEND, NETWORK, THREADS, Network, require_torch

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_LOG_ONLY_FATAL_ERRORS = 4


def choose_backend(device: str) -> str:
    """`onnx`, `torch` or `torchserve`: the one that the environment names, or else one that can use `device`.

    Raises `InputError` if it cannot run on that device. Nothing falls back to the CPU.
    """
    backend = os.environ.get(BACKEND)
    if device not in _PROVIDERS or backend not in (None, "", "onnx", "torch", "torchserve"):
        raise InputError(f"--device is cpu or cuda, and {BACKEND} is onnx, torch or torchserve")
    if device == "cuda" and backend != "torchserve":
        import onnxruntime

        onnx_has_cuda = _PROVIDERS[device] in onnxruntime.get_available_providers()
        if not backend:
            backend = "torch" if not onnx_has_cuda and find_spec("torch") else "onnx"
        if backend == "onnx" and not onnx_has_cuda:
            raise InputError("--device cuda needs a GPU, and either torch or onnxruntime-gpu")
    if backend == "torch":
        require_torch()
        from phenostream.models.networks.backend import check_device

        check_device(device)
    return backend or "onnx"


def open_network(graph: bytes, threads: int = 1, device: str = "cpu") -> Network:
    """An ONNX graph as a function, run by ONNX Runtime.

    It has one thread by default: fields are spread over processes, and ONNX Runtime would otherwise take every core.
    """
    import onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

    onnxruntime.disable_telemetry_events()
    # Such a graph takes its ranges from the whole batch, so that one input would change another's result.
    one_at_a_time = b"DynamicQuantizeLinear" in graph
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if one_at_a_time else threads
    options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
    # Both keep memory for every input size that they have seen.
    options.enable_cpu_mem_arena = one_at_a_time
    options.enable_mem_pattern = one_at_a_time
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=[_PROVIDERS[device]])
    except Exception as error:  # Its errors share no narrower class.
        raise InputError(f"the model's network cannot be loaded ({str(error)[:200]})") from error
    if session.get_providers()[0] != _PROVIDERS[device]:
        raise InputError("--device cuda: no usable GPU was found")
    map_inputs = ThreadPoolExecutor(threads).map if threads > 1 else map

    def run(images: np.ndarray) -> list[np.ndarray]:
        try:
            return list(session.run(None, {"images": images.astype(np.float32, copy=False)}))
        except InvalidArgument as error:
            raise InputError("the model's manifest does not fit its network") from error

    def run_one_at_a_time(images: np.ndarray) -> list[np.ndarray]:
        outputs_of_each = map_inputs(run, images[:, None])
        return [np.concatenate(rows) for rows in zip(*outputs_of_each, strict=True)]

    return run_one_at_a_time if one_at_a_time else run


def open_model(model: Model, backend: str, device: str) -> Network:
    """The model's network on a back end from `choose_backend`. Only that back end's packages are imported."""
    if backend == "torchserve":
        from phenostream.models.torchserve import remote_network

        return remote_network(model)
    if backend == "torch":
        require_torch()
        from phenostream.models.networks.backend import load

        return load(model, device)
    threads = int(os.environ.get(THREADS, 1))
    return open_network(model.files.get(NETWORK, b""), threads, device)
