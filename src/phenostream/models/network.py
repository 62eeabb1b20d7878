"""What every back end provides: a network as a function."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from phenostream.data.errors import InputError

NETWORK = "model.onnx"
WEIGHTS = "weights.safetensors"
DEVICE, BACKEND, THREADS, HOST = (
    f"PHENOSTREAM_{name}" for name in ("DEVICE", "BACKEND", "NETWORK_THREADS", "NETWORK_HOST")
)
"""The variables that tell a process where to run networks. The last two are set for worker processes only."""
Network = Callable[[np.ndarray], list[np.ndarray]]
"""From a batch of any numeric type to float32 outputs, each with a row for every input."""


class BackendDown(Exception):
    """No fault of the input's: the same call may succeed later."""


def require_torch() -> None:
    """Call it before importing a module that needs the `train` extra."""
    if not all(map(find_spec, ("torch", "timm", "onnx"))):
        raise InputError("this needs torch; install Phenostream with its `train` extra")
