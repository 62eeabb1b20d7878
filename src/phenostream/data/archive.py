"""Arrays and a JSON description in one block of bytes (safetensors), which holds no code."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import safetensors.numpy

from phenostream.data.errors import InputError


def pack(description: Mapping[str, object], arrays: Mapping[str, np.ndarray]) -> bytes:
    """Dataclasses in the description become JSON objects."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save({**contiguous, "json": as_array(json.dumps(description, default=asdict).encode())})


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The description and the arrays that `pack` was given."""
    try:
        arrays = safetensors.numpy.load(data)
        return json.loads(arrays.pop("json").tobytes()), arrays
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"the data is damaged, or not Phenostream's ({error})") from error


def pack_fields(value: object) -> bytes:
    """A dataclass: its arrays as they are, and the rest as JSON."""
    arrays = {name: each for name, each in vars(value).items() if isinstance(each, np.ndarray)}
    return pack({name: each for name, each in vars(value).items() if name not in arrays}, arrays)


def as_array(data: bytes) -> np.ndarray:
    """The same bytes as uint8, without a copy."""
    return np.frombuffer(data, np.uint8)
