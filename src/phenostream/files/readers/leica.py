"""Leica LIF. Wavelength sweeps are read as channels, and the tiles of a mosaic as positions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import liffile
import numpy as np

from phenostream.data.field import positive
from phenostream.files.instruments.mentions import region_in_name, wells_of_positions
from phenostream.files.readers.series import Series, split_array

_AXES = {"λ": "C", "Λ": "C", "M": "P"}


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    """A series for each image and each tile of a mosaic. The file names its own axes, so `axes` is not used."""
    with liffile.LifFile(path) as file:
        images = list(file.images)
        wells = wells_of_positions([image.path for image in images])
        found = []
        for image, well in zip(images, wells, strict=True):
            found += _image(image, well)
        yield found


def _image(image: liffile.LifImageABC, well: str | None) -> list[Series]:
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
        well=well,
        # A mosaic's tiles are several sites.
        site="" if "M" in image.dims else region_in_name(image.path, well or ""),
    )
