"""Arrays and a JSON description in one block of bytes (safetensors), which holds no code."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import safetensors.numpy

from phenostream.data.errors import InputError


def pack(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save({**contiguous, "json": as_array(json.dumps(description, default=asdict).encode())})


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        arrays = safetensors.numpy.load(data)
        return json.loads(arrays.pop("json").tobytes()), arrays
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"the data is damaged, or not Phenostream's ({error})") from error


def pack_fields(value: Any) -> bytes:
    """A dataclass: its arrays as they are, and the rest as JSON."""
    arrays = {name: each for name, each in vars(value).items() if isinstance(each, np.ndarray)}
    return pack({name: each for name, each in vars(value).items() if name not in arrays}, arrays)


def as_array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)
