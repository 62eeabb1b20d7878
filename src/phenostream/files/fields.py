"""Reading a field from its files."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np

from phenostream.data.axes import check_axes
from phenostream.data.channels import COLOURS, MOST_CHANNELS, Channel, channel_name
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.sources import FieldSource, Part
from phenostream.files.instruments.indexes import Indexes
from phenostream.files.readers import open_image
from phenostream.files.readers.arrays import array_series
from phenostream.files.readers.series import Series

MOST_PIXELS = 500_000_000
"""In one plane."""
MOST_BYTES = 4 * 2**30
"""In all of a field's channels, once decoded."""
MOST_PLANES = 1000
"""In one Z-stack."""


Image: TypeAlias = np.ndarray | Field
Root: TypeAlias = Path | Mapping[str, Image]
"""What the names of a field's files are relative to: a folder, or images in memory that have those names."""


def as_field(
    image: Image | str | PathLike[str],
    *,
    channels: Sequence[str] | None = None,
    pixel_size: float | None = None,
    axes: str | None = None,
) -> Field:
    """One field, from an array or an image's file. A Z-stack becomes its maximum projection.

    An array is (y, x); (y, x, 3 or 4) in colour; or (channel, y, x), unless `axes` gives another order, such as `ZYX`.
    `channels` names the channels, and `pixel_size` is in µm.

    >>> as_field(np.zeros((2, 300, 400)), channels=["DAPI", "GFP"], pixel_size=0.65)
    <Field: 400×300 pixels of 0.65 µm; DAPI, GFP>
    """
    if isinstance(image, Field):
        field = image
    elif isinstance(image, str | PathLike):
        field = read_field(source_of_file(Path(image)), Path(image).parent, check_axes(axes))
    else:
        field = read_field(FieldSource("array", (Part("array"),)), {"array": as_array(image)}, check_axes(axes))
    if channels is not None:
        if isinstance(channels, str) or len(channels) != len(field.channels):
            raise InputError(f"the image has {len(field.channels)} channels; give a list with a name for each")
        named = [Channel(channel_name(str(name)) or f"Ch{n}", str(name)) for n, name in enumerate(channels, 1)]
        field = replace(field, channels=_distinct(named))
    if pixel_size is not None:
        if not 0 < pixel_size < 1e4:
            raise InputError(f"--pixel-size {pixel_size} is not a size in µm")
        field = replace(field, pixel_size_um=float(pixel_size))
    return field


_PLAIN_MODES = {"P": "RGB", "PA": "RGB", "RGBA": "RGB", "CMYK": "RGB", "YCbCr": "RGB", "HSV": "RGB", "LA": "L"}
"""For Pillow's modes whose numbers are not all intensities, the mode whose numbers are."""


def as_array(image: object) -> np.ndarray:
    """From whatever numpy can view as an array, such as a Pillow picture, or an array of dask or xarray."""
    if not hasattr(image, "__array__") and not hasattr(image, "__array_interface__"):
        raise InputError(f"an image is an array, a `Field` or a path, not {type(image).__name__}")
    if isinstance(image, np.ma.MaskedArray) and image.mask.any():
        return np.where(image.mask, np.float32("nan"), image.data)
    if hasattr(image, "convert") and (mode := _PLAIN_MODES.get(getattr(image, "mode", ""))):
        return np.asarray(image.convert(mode))
    return np.asarray(image)


def open_part(root: Root, file: str, axes: str | None) -> AbstractContextManager[list[Series]]:
    """As `open_image`, for a file or for an image in memory."""
    return open_image(root / file, axes) if isinstance(root, Path) else nullcontext(array_series(root[file], axes))


def source_of_file(path: Path) -> FieldSource:
    """A file as a field of its own, relative to its folder."""
    return FieldSource(path.name, (Part(path.name),), pixel_size_um=Indexes().acquisition(path).pixel_size_um)


def read_field(source: FieldSource, root: Root, axes: str | None = None, patch: tuple[int, int] = (1, 1)) -> Field:
    """Decode a field. A Z-stack becomes its maximum projection.

    `patch` says that squares of the first side will be shrunk to the second, which lets a JPEG be decoded smaller.
    """
    if source.problem:
        raise InputError(source.problem)
    given = None if isinstance(root, Path) else root[source.file]
    if isinstance(given, Field) and len(source.parts) == 1:
        return replace(given, pixels=np.ascontiguousarray(given.pixels), survey=None)
    if len(source.parts) > 1:
        patch = 1, 1
    files = defaultdict(list)
    for part in source.parts:
        files[part.channel].append(part.file)
    stacks: list[Field] = []
    for token, names in files.items():
        used = sum(stack.pixels.nbytes for stack in stacks)
        stack = _read_file(root, names[0], source, token, axes, used, patch)
        for name in names[1:]:
            plane = _read_file(root, name, source, token, axes, used, patch)
            _check_alike(stack.pixels.shape, plane.pixels.shape, name)
            stack = replace(stack, pixels=np.maximum(stack.pixels, plane.pixels), planes=stack.planes + plane.planes)
        stacks.append(stack)
        _check_alike(stacks[0].pixels.shape[1:], stack.pixels.shape[1:], names[0])
    channels = _distinct([channel for stack in stacks for channel in stack.channels])
    pixels = np.concatenate([stack.pixels for stack in stacks]) if len(stacks) > 1 else stacks[0].pixels
    if len(pixels) > MOST_CHANNELS:
        raise InputError(f"the field has {len(pixels)} channels; the limit is {MOST_CHANNELS}")
    return replace(
        stacks[0],
        pixels=np.ascontiguousarray(pixels),
        channels=channels,
        pixel_size_um=source.pixel_size_um or stacks[0].pixel_size_um,
        planes=max(stack.planes for stack in stacks),
    )


def _check_alike(expected: tuple[int, ...], found: tuple[int, ...], file: str) -> None:
    if expected != found:
        raise InputError(f"{Path(file).name}: its size is {found}, but the field's other files are {expected}")


def _read_file(
    root: Root, file: str, source: FieldSource, token: str, axes: str | None, bytes_used: int, patch: tuple[int, int]
) -> Field:
    with open_part(root, file, axes) as found:
        series = found[_pick(source.series, len(found), "series")]
        frame = _pick(source.frame, series.sizes["T"], "frame")
        check_size(series, bytes_used)
        shrink = series.shrink(max(1, min(patch[0], series.sizes["Y"], series.sizes["X"]) // patch[1]))
        pixels = _finite(series.read(frame, 0))
        for z in range(1, series.sizes["Z"]):
            pixels = np.maximum(pixels, _finite(series.read(frame, z)))
    labels = series.channels if len(series.channels) == len(pixels) else ("",) * len(pixels)
    if series.colour:
        labels = tuple(COLOURS)
        if token or is_grey(pixels):  # One channel, saved in grey or tinted.
            pixels, labels = pixels.max(0, keepdims=True), ("",)
    names = [channel_name(label) or f"Ch{index}" for index, label in enumerate(labels, 1)]
    if len(names) == 1:
        names = [channel_name(token) or "Ch1"]
    elif token:
        names = [channel_name(token) + name for name in names]
    channels = tuple(Channel(name, label or token) for name, label in zip(names, labels, strict=True))
    return Field(pixels, channels, series.pixel_size_um, series.sizes["Z"], shrink, series.interval_s)


def _pick(index: int | None, count: int, what: str) -> int:
    if index is None and count > 1:
        raise InputError(f"the file holds more than one {what} ({count}), and none was named")
    if not 0 <= (index or 0) < count:
        raise InputError(f"the file has no {what} {index}; it has {count}, counted from 0")
    return index or 0


def check_size(series: Series, bytes_used: int = 0) -> None:
    """Raises `InputError` past the limits. `bytes_used` is what the field's other files take."""
    channels, depth, height, width = (series.sizes[axis] for axis in "CZYX")
    for amount, limit, what in (
        (height * width, MOST_PIXELS, "pixels in a plane"),
        (channels, MOST_CHANNELS, "channels"),
        (depth, MOST_PLANES, "Z planes"),
        (bytes_used + math.prod((channels, height, width, series.dtype.itemsize)), MOST_BYTES, "bytes once decoded"),
    ):
        if not 0 < amount <= limit:
            raise InputError(f"the image has {amount:,} {what}; the limit is {limit:,}")


def is_grey(colour: np.ndarray) -> bool:
    """Whether the three planes of (3, y, x) are the same."""
    return np.array_equal(colour[0], colour[1]) and np.array_equal(colour[0], colour[2])


def _finite(pixels: np.ndarray) -> np.ndarray:
    """Native numbers. Programs mark pixels that they lack with NaN or the largest float; those become background."""
    pixels = pixels.astype("u1" if pixels.dtype == bool else pixels.dtype.newbyteorder("="), copy=False)
    if pixels.dtype.kind != "f":
        return pixels
    with np.errstate(over="ignore"):
        pixels = pixels.astype(np.float32)
    for plane in pixels:
        known = np.abs(plane) < 1e15
        if not known.any():
            raise InputError("a channel holds no numbers, only NaN or infinity")
        if not known.all():
            plane[~known] = np.quantile(plane[known], 0.25)
    return pixels


def _distinct(channels: list[Channel]) -> tuple[Channel, ...]:
    names = [channel.name for channel in channels]
    return tuple(
        replace(channel, name=f"{channel.name}Ch{index}") if names.count(channel.name) > 1 else channel
        for index, channel in enumerate(channels, 1)
    )


def read_flat_field(path: Path, axes: str | None = None) -> np.ndarray:
    """An evenly fluorescent sample's image as gains: (channel, y, x), each with a mean of 1."""
    import cv2

    pixels = read_field(FieldSource("flat", (Part(path.name),)), path.parent, axes).pixels.astype(np.float32)
    flat = np.stack([cv2.GaussianBlur(plane, (0, 0), 2, borderType=cv2.BORDER_REPLICATE) for plane in pixels])
    if flat.min() <= 0:
        raise InputError(f"{path.name}: a flat field must be above zero everywhere")
    return flat / flat.mean(axis=(1, 2), keepdims=True)
