"""DICOM, with the frames of a whole-slide image joined into one picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, iter_pixels, pixel_array

from phenostream.data.errors import InputError
from phenostream.data.field import positive
from phenostream.files.readers.series import Series, split_array


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        samples, dtype = 3, np.dtype(f"u{header.RedPaletteColorLookupTableDescriptor[2] // 8}")
    else:
        samples = header.SamplesPerPixel
        dtype = np.dtype(f"{'i' if header.get('PixelRepresentation') else 'u'}{max(1, header.BitsAllocated // 8)}")
    shared = (header.get("SharedFunctionalGroupsSequence") or [header])[0]
    spacing = (shared.get("PixelMeasuresSequence") or [header])[0].get("PixelSpacing")
    facts = {"colour": samples == 3, "pixel_size_um": positive(spacing[1], 1e3) if spacing else None}
    if "TotalPixelMatrixRows" in header:
        yield [_slide(path, header, samples, dtype, facts)]
        return

    def get(index: tuple) -> np.ndarray:
        frame = pixel_array(path, index=index[0] if isinstance(index[0], int) else None)
        if samples > header.SamplesPerPixel:
            frame = apply_color_lut(frame, header)
        return frame[..., None] if samples == 1 else frame

    first = "T" if "FrameTime" in header or "FrameTimeVector" in header else axes[0] if axes and axes[3:] == "" else "Q"
    frames = int(header.get("NumberOfFrames") or 1)
    shape = (frames, header.Rows, header.Columns, samples)
    interval = positive(header.get("FrameTime"), 1e-3)
    yield split_array(f"{first if frames > 1 else 'Q'}YXS", shape, dtype, get, interval_s=interval, **facts)


def _slide(path: Path, header: Any, samples: int, dtype: np.dtype, facts: dict[str, Any]) -> Series:
    height, width = header.TotalPixelMatrixRows, header.TotalPixelMatrixColumns
    depths, paths = header.get("TotalPixelMatrixFocalPlanes") or 1, header.get("NumberOfOpticalPaths") or 1
    down, across = -(-height // header.Rows), -(-width // header.Columns)
    sparse = header.get("DimensionOrganizationType") != "TILED_FULL" and "PerFrameFunctionalGroupsSequence" in header
    if sparse and depths * paths > 1:
        raise InputError("a sparsely tiled slide with several focal planes or optical paths is not read")
    if not sparse and header.NumberOfFrames != paths * depths * down * across:
        raise InputError("the file holds only some of the slide's tiles")

    def corners() -> list[tuple[int, int]]:
        if not sparse:
            return [(y * header.Rows, x * header.Columns) for y in range(down) for x in range(across)]
        places = (frame.PlanePositionSlideSequence[0] for frame in header.PerFrameFunctionalGroupsSequence)
        return [(p.RowPositionInTotalImagePixelMatrix - 1, p.ColumnPositionInTotalImagePixelMatrix - 1) for p in places]

    def read(t: int, z: int) -> np.ndarray:
        slide = np.zeros((paths, samples, height, width), dtype)
        places = corners()
        for light, planes in enumerate(slide):
            first = (light * depths + z) * len(places)
            for (y, x), tile in zip(places, iter_pixels(path, indices=range(first, first + len(places))), strict=True):
                part = np.moveaxis(np.atleast_3d(tile), -1, 0)[:, : height - y, : width - x]
                planes[:, y : y + header.Rows, x : x + header.Columns] = part
        return slide.reshape(-1, height, width)

    sizes = {"T": 1, "C": paths * samples, "Z": depths, "Y": height, "X": width}
    return Series(sizes, dtype, read, **{**facts, "colour": facts["colour"] and paths == 1})
