"""What every reader returns: an image's description, and a way to read it one plane at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from phenostream.data.errors import InputError

MOST_SERIES = 100_000
KNOWN_AXES = "TZPCSYX"
_PLANE_AXES = "CSYX"
"""The axes that one read returns, in this order."""

# Values of the EXIF orientation tag.
TRANSPOSED = (5, 6, 7, 8)
_FLIPPED_VERTICALLY = (3, 4, 7, 8)
_FLIPPED_HORIZONTALLY = (2, 3, 6, 7)


@dataclass(frozen=True)
class Series:
    """One position in a file."""

    sizes: dict[str, int]
    """T, C, Z, Y and X."""
    dtype: np.dtype
    read: Callable[[int, int], np.ndarray]
    """(t, z) to pixels as (channel, y, x)."""
    name: str = ""
    channels: tuple[str, ...] = ()
    colour: bool = False
    """The channels are red, green and blue, and may turn out to be one grey."""
    pixel_size_um: float | None = None
    interval_s: float | None = None
    well: str | None = None
    site: str = ""
    """Within the well, where the file numbers it."""
    companions: tuple[str, ...] = ()
    """Other files in the same folder that hold planes of this series."""
    shrink: Callable[[int], int] = lambda most: 1
    """Asks `read` for pixels up to this many times smaller, where that is quicker. Returns the factor."""


def split_array(
    axes: str, shape: Sequence[int], dtype: DTypeLike, get: Callable[[tuple], np.ndarray], **facts: Any
) -> list[Series]:
    """One series for each position of an array that `get` indexes. `facts` are further fields of each `Series`.

    In `axes`, T is time, Z depth, P position, C channel and S colour sample; any other axis must have length 1.
    """
    if np.dtype(dtype).kind not in "buif":
        raise InputError(f"pixels of type {dtype} are not intensities")
    lengths = list(zip(axes, shape, strict=True))
    unknown = [f"{axis}={length}" for axis, length in lengths if length > 1 and axis not in KNOWN_AXES]
    if unknown:
        raise InputError(
            f"the file's shape is {tuple(shape)} and it does not say whether {', '.join(unknown)} is channels, "
            "depth or time; say so with --axes, such as CYX, ZYX or TYX"
        )

    def size(letters: str) -> int:
        return math.prod(length for axis, length in lengths if axis in letters)

    positions = size("P")
    if positions > MOST_SERIES:
        raise InputError(f"the file has {positions:,} positions; the limit is {MOST_SERIES:,}")
    sizes = {"T": size("T"), "C": size("CS"), "Z": size("Z"), "Y": size("Y"), "X": size("X")}
    kept = [axis for axis in axes if axis in _PLANE_AXES]
    order = sorted(range(len(kept)), key=lambda index: _PLANE_AXES.index(kept[index]))

    def read(position: int, t: int, z: int) -> np.ndarray:
        chosen = {"T": t, "Z": z, "P": position}
        index = tuple(slice(None) if axis in kept else chosen.get(axis, 0) for axis in axes)
        planes = np.asarray(get(index))
        return planes.transpose(order).reshape(-1, sizes["Y"], sizes["X"])

    return [Series(sizes, np.dtype(dtype), partial(read, position), **facts) for position in range(positions)]


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """A view of (..., y, x) pixels, turned as an EXIF orientation tag says that they are to be shown."""
    if orientation in TRANSPOSED:
        pixels = pixels.swapaxes(-1, -2)
    if orientation in _FLIPPED_VERTICALLY:
        pixels = pixels[..., ::-1, :]
    if orientation in _FLIPPED_HORIZONTALLY:
        pixels = pixels[..., ::-1]
    return pixels
