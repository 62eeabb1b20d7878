"""DICOM, with the frames of a whole-slide image joined into one picture."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, iter_pixels, pixel_array

from phenostream.data.errors import InputError
from phenostream.data.field import positive
from phenostream.files.readers.series import Series, split_array


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    """The file's one series. Frames are times if it gives a frame time, and otherwise `axes` must say what they are."""
    header = pydicom.dcmread(path, stop_before_pixels=True)
    samples, dtype = _pixel_format(header)
    pixel_size_um = _pixel_size_um(header)
    if "TotalPixelMatrixRows" in header:
        yield [_slide(path, header, samples, dtype, pixel_size_um)]
        return

    def get(index: tuple) -> np.ndarray:
        frame = pixel_array(path, index=index[0] if isinstance(index[0], int) else None)
        if samples > header.SamplesPerPixel:
            frame = apply_color_lut(frame, header)
        return frame[..., None] if samples == 1 else frame

    frames = int(header.get("NumberOfFrames") or 1)
    yield split_array(
        f"{_frame_axis(header, frames, axes)}YXS",
        (frames, header.Rows, header.Columns, samples),
        dtype,
        get,
        interval_s=positive(header.get("FrameTime"), 1e-3),
        colour=samples == 3,
        pixel_size_um=pixel_size_um,
    )


def _pixel_format(header: pydicom.Dataset) -> tuple[int, np.dtype]:
    """The samples in a pixel and their type, after any palette has been applied."""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        bits = header.RedPaletteColorLookupTableDescriptor[2]
        return 3, np.dtype(f"u{bits // 8}")
    kind = "i" if header.get("PixelRepresentation") else "u"
    return header.SamplesPerPixel, np.dtype(f"{kind}{max(1, header.BitsAllocated // 8)}")


def _pixel_size_um(header: pydicom.Dataset) -> float | None:
    shared = (header.get("SharedFunctionalGroupsSequence") or [header])[0]
    measures = (shared.get("PixelMeasuresSequence") or [header])[0]
    spacing_mm = measures.get("PixelSpacing")
    return positive(spacing_mm[1], 1e3) if spacing_mm else None


def _frame_axis(header: pydicom.Dataset, frames: int, axes: str | None) -> str:
    """The letter of the axis along which the frames lie, or Q for an unknown one."""
    if frames <= 1:
        return "Q"
    if "FrameTime" in header or "FrameTimeVector" in header:
        return "T"
    return axes[0] if axes and len(axes) <= 3 else "Q"


def _slide(path: Path, header: pydicom.Dataset, samples: int, dtype: np.dtype, pixel_size_um: float | None) -> Series:
    """A whole-slide image, whose frames are tiles. Each optical path gives a channel, or three if it is in colour."""
    height = header.TotalPixelMatrixRows
    width = header.TotalPixelMatrixColumns
    depths = header.get("TotalPixelMatrixFocalPlanes") or 1
    optical_paths = header.get("NumberOfOpticalPaths") or 1
    tiles_down = math.ceil(height / header.Rows)
    tiles_across = math.ceil(width / header.Columns)
    sparse = header.get("DimensionOrganizationType") != "TILED_FULL" and "PerFrameFunctionalGroupsSequence" in header
    if sparse and depths * optical_paths > 1:
        raise InputError("a sparsely tiled slide with several focal planes or optical paths is not read")
    if not sparse and header.NumberOfFrames != optical_paths * depths * tiles_down * tiles_across:
        raise InputError("the file holds only some of the slide's tiles")

    def tile_corners() -> list[tuple[int, int]]:
        if not sparse:
            return [(y * header.Rows, x * header.Columns) for y in range(tiles_down) for x in range(tiles_across)]
        places = (frame.PlanePositionSlideSequence[0] for frame in header.PerFrameFunctionalGroupsSequence)
        return [(p.RowPositionInTotalImagePixelMatrix - 1, p.ColumnPositionInTotalImagePixelMatrix - 1) for p in places]

    def read(t: int, z: int) -> np.ndarray:
        slide = np.zeros((optical_paths, samples, height, width), dtype)
        corners = tile_corners()
        for optical_path, planes in enumerate(slide):
            first_frame = (optical_path * depths + z) * len(corners)
            tiles = iter_pixels(path, indices=range(first_frame, first_frame + len(corners)))
            for (y, x), tile in zip(corners, tiles, strict=True):
                tile_planes = np.moveaxis(np.atleast_3d(tile), -1, 0)
                planes[:, y : y + header.Rows, x : x + header.Columns] = tile_planes[:, : height - y, : width - x]
        return slide.reshape(-1, height, width)

    sizes = {"T": 1, "C": optical_paths * samples, "Z": depths, "Y": height, "X": width}
    return Series(sizes, dtype, read, colour=samples == 3 and optical_paths == 1, pixel_size_um=pixel_size_um)
