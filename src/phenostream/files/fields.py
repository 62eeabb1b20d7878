"""Reading a field from its files."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from phenostream.data.channels import COLOURS, MOST_CHANNELS, Channel, channel_name
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.sources import FieldSource, Part
from phenostream.files.instruments.indexes import Indexes
from phenostream.files.readers import open_image
from phenostream.files.readers.series import Series

MOST_PIXELS = 500_000_000
"""In one plane."""
MOST_BYTES = 4 * 2**30
"""In all of a field's channels, once decoded."""
MOST_PLANES = 1000
"""In one Z-stack."""


def source_of_file(path: Path) -> FieldSource:
    """A file as a field of its own, relative to its folder."""
    return FieldSource(path.name, (Part(path.name),), pixel_size_um=Indexes().acquisition(path).pixel_size_um)


def check_axes(axes: str | None) -> str | None:
    if axes is not None and not (re.fullmatch("[TCZ]*YXC?", axes.upper()) and len(set(axes.upper())) == len(axes)):
        raise InputError(f"--axes {axes} is not an order of T, C, Z, Y and X, such as CYX or TZCYX")
    return axes and axes.upper()


def read_field(source: FieldSource, root: Path, axes: str | None = None, patch: tuple[int, int] = (1, 1)) -> Field:
    """Decode a field. A Z-stack becomes its maximum projection.

    `patch` says that squares of the first side will be shrunk to the second, which lets a JPEG be decoded smaller.
    """
    if source.problem:
        raise InputError(source.problem)
    if len(source.parts) > 1:
        patch = 1, 1
    files = defaultdict(list)
    for part in source.parts:
        files[part.channel].append(root / part.file)
    stacks: list[Field] = []
    for token, paths in files.items():
        used = sum(stack.pixels.nbytes for stack in stacks)
        stack = _read_file(paths[0], source, token, axes, used, patch)
        for path in paths[1:]:
            plane = _read_file(path, source, token, axes, used, patch)
            _check_alike(stack.pixels.shape, plane.pixels.shape, path)
            stack = replace(stack, pixels=np.maximum(stack.pixels, plane.pixels), planes=stack.planes + plane.planes)
        stacks.append(stack)
        _check_alike(stacks[0].pixels.shape[1:], stack.pixels.shape[1:], paths[0])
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


def _check_alike(expected: tuple[int, ...], found: tuple[int, ...], path: Path) -> None:
    if expected != found:
        raise InputError(f"{path.name}: its size is {found}, but the field's other files are {expected}")


def _read_file(
    path: Path, source: FieldSource, token: str, axes: str | None, bytes_used: int, patch: tuple[int, int]
) -> Field:
    with open_image(path, axes) as found:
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
