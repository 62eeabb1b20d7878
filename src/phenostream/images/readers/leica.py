"""Leica LIF. Wavelength sweeps are read as channels, and the tiles of a mosaic as positions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from phenostream.images.series import Series, positive, split_array
from phenostream.images.wells import well_in_name

_AXES = {"λ": "C", "Λ": "C", "M": "P"}


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    with liffile.LifFile(path) as file:
        yield [series for image in file.images for series in _image(image)]


def _image(image: Any) -> list[Series]:
    def step(axis: str) -> float | None:
        coordinates = image.coords.get(axis, ())
        return abs(coordinates[1] - coordinates[0]) if len(coordinates) > 1 else None

    return split_array(
        "".join(_AXES.get(axis, axis[0]) for axis in image.dims),
        image.shape,
        image.dtype,
        lambda index: np.array(image.asarray(out="memmap")[index]),
        name=image.name,
        colour="S" in image.dims and "C" not in image.dims,
        pixel_size_um=positive(step("X"), 1e6),
        interval_s=positive(step("T")),
        well=well_in_name(image.path),
    )
