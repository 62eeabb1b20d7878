"""Nikon ND2."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import nd2
import numpy as np

from phenostream.data.field import positive
from phenostream.files.instruments.mentions import wells_of_positions
from phenostream.files.readers.series import Series, split_array


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    """A series for each stage position. The file names its own axes, so `axes` is not used."""
    with nd2.ND2File(path) as file:
        letters = "".join(file.sizes)
        # The acquisition's loops are the leading axes, and the file numbers its frames through them.
        loop_sizes = [size for axis, size in file.sizes.items() if axis not in "CSYX"]
        loops = len(loop_sizes)
        loop_settings = {loop.type: loop.parameters for loop in file.experiment}
        channels = file.metadata.channels or []
        is_calibrated = channels and channels[0].volume.axesCalibrated[0]

        def get(index: tuple) -> np.ndarray:
            frame = int(np.ravel_multi_index(index[:loops], loop_sizes)) if loops else 0
            return np.array(file.read_frame(frame)).reshape(file.shape[loops:])

        found = split_array(
            letters,
            file.shape,
            file.dtype,
            get,
            channels=tuple(channel.channel.name for channel in channels),
            colour=file.is_rgb and "C" not in letters,
            pixel_size_um=positive(file.voxel_size().x) if is_calibrated else None,
            interval_s=positive(getattr(loop_settings.get("TimeLoop"), "periodMs", None), 1e-3),
        )
        points = getattr(loop_settings.get("XYPosLoop"), "points", ())
        names = [point.name or "" for point in points]
        if len(names) == len(found):
            placed = zip(found, names, wells_of_positions(names), strict=True)
            found = [replace(series, name=name, well=well) for series, name, well in placed]
        yield found
