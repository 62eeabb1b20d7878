"""What every reader returns: an image's description, and a way to read it one plane at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from phenostream.data.errors import InputError

MICRONS = {
    **dict.fromkeys(("µm", "μm", "um", "micron", "microns", "micrometer", "\\u00b5m"), 1.0),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
}
MOST_SERIES = 100_000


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
    axes: str, shape: Sequence[int], dtype: Any, get: Callable[[tuple], np.ndarray], **facts: Any
) -> list[Series]:
    """One series for each position of an array that `get` indexes.

    In `axes`, T is time, Z depth, P position, C channel and S colour sample; any other axis must have length 1.
    """
    if np.dtype(dtype).kind not in "buif":
        raise InputError(f"pixels of type {dtype} are not intensities")
    if unknown := [f"{axis}={n}" for axis, n in zip(axes, shape, strict=True) if n > 1 and axis not in "TZPCSYX"]:
        raise InputError(
            f"the file's shape is {tuple(shape)} and it does not say whether {', '.join(unknown)} is channels, "
            "depth or time; say so with --axes, such as CYX, ZYX or TYX"
        )

    def size(letters: str) -> int:
        return math.prod(n for axis, n in zip(axes, shape, strict=True) if axis in letters)

    if size("P") > MOST_SERIES:
        raise InputError(f"the file has {size('P'):,} positions; the limit is {MOST_SERIES:,}")
    sizes = {"T": size("T"), "C": size("CS"), "Z": size("Z"), "Y": size("Y"), "X": size("X")}
    kept = [axis for axis in axes if axis in "CSYX"]
    order = sorted(range(len(kept)), key=lambda i: "CSYX".index(kept[i]))

    def read(position: int, t: int, z: int) -> np.ndarray:
        at = {"T": t, "Z": z, "P": position}
        planes = np.asarray(get(tuple(slice(None) if axis in kept else at.get(axis, 0) for axis in axes)))
        return planes.transpose(order).reshape(-1, sizes["Y"], sizes["X"])

    return [Series(sizes, np.dtype(dtype), partial(read, p), **facts) for p in range(size("P"))]


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """(..., y, x) turned as an EXIF orientation tag says it is to be shown."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(-1, -2)
    return pixels[..., :: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
