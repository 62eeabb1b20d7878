"""Zeiss CZI. Each scene is a position, with its mosaic joined."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from phenostream.data.errors import InputError
from phenostream.data.field import positive
from phenostream.data.wells import parse_well
from phenostream.files.instruments.mentions import well_in_name
from phenostream.files.readers.series import Series

_TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    """A series for each scene, or one for a file without scenes. The file names its own axes, so `axes` is not used."""
    with czi.open_czi(str(path)) as file:
        metadata = ElementTree.fromstring(file.raw_metadata or "<ImageDocument/>")
        bounds = file.total_bounding_box
        extra = [axis for axis, (first, end) in bounds.items() if axis not in "TZCYX" and end - first > 1]
        if extra:
            raise InputError(f"the axis {extra[0]} is not read; export the processed image from ZEN")
        scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        yield [_scene(file, metadata, scene, rectangle) for scene, rectangle in scenes.items()]


def _scene(file: czi.CziReader, metadata: ElementTree.Element, scene: int | None, rectangle: czi.Rectangle) -> Series:
    times, channels, depths = (range(*file.total_bounding_box.get(axis, (0, 1))) for axis in "TCZ")
    kinds = [file.get_channel_pixel_type(channel) for channel in channels]
    count = sum(3 if kind.startswith("Bgr") else 1 for kind in kinds)

    def read(t: int, z: int) -> np.ndarray:
        planes = [file.read(rectangle, {"T": times[t], "Z": depths[z], "C": c}, scene) for c in channels]
        # Each is (y, x, sample), with colours stored as blue, green and red.
        return np.concatenate([np.moveaxis(plane, -1, 0)[::-1] for plane in planes])

    entry = metadata.find(f".//Dimensions/S/Scenes/Scene[@Index='{scene}']")
    shape = None if entry is None else entry.find("Shape")
    container = "" if shape is None else shape.get("Name", "")
    return Series(
        {"T": len(times), "C": count, "Z": len(depths), "Y": rectangle.h, "X": rectangle.w},
        np.result_type(*(_TYPES[kind] for kind in kinds)),
        read,
        name="" if entry is None else entry.get("Name", ""),
        channels=tuple(c.get("Name", "") for c in metadata.iterfind(".//Image/Dimensions/Channels/Channel")),
        colour=count == 3 and len(kinds) == 1,
        pixel_size_um=positive(metadata.findtext(".//Scaling/Items/Distance[@Id='X']/Value"), 1e6),
        interval_s=positive(metadata.findtext(".//Dimensions/T/Positions/Interval/Increment")),
        well=parse_well(container) or well_in_name(container),
    )
