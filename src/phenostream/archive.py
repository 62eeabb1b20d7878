"""Arrays and a JSON description in one block of bytes (safetensors), which holds no code."""

import json
from typing import Any

import numpy as np
import safetensors.numpy

from phenostream.errors import InputError


def pack(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save({**contiguous, "json": as_array(json.dumps(description).encode())})


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        arrays = safetensors.numpy.load(data)
        return json.loads(arrays.pop("json").tobytes()), arrays
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"the data is damaged, or not Phenostream's ({error})") from error


def as_array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)
