"""An annotation as a file gives it, and turning it into a box and a mask once the image's size is known."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from phenostream.data.masks import Mask


@dataclass(frozen=True)
class Shape:
    """Numbers are as the file has them, so that a bad one costs only this annotation."""

    name: Any
    box: Any = None
    """x0, y0, x1, y1; with `sized`, x0, y0, width, height."""
    sized: bool = False
    polygons: Any = None
    runs: Any = None
    """COCO's run lengths."""
    relative: bool = False
    """Coordinates are shares of the image's width and height."""
    crowd: bool = False
    """Neither to be found nor to be missed."""
    from_cvat: bool = False
    problem: str = ""


@dataclass(frozen=True)
class Labels:
    """What one file says of one image."""

    image: str
    shapes: list[Shape]
    size: tuple[int, int] | None = None
    """The height and width that the file states."""


def resolve(shape: Shape, height: int, width: int) -> tuple[np.ndarray, Mask | None]:
    """Raises `ValueError` or `TypeError`, with the reason, for a bad annotation."""
    if shape.problem:
        raise ValueError(shape.problem)
    unit = np.array([width, height] if shape.relative else [1, 1], float)
    mask = None
    if shape.runs:
        mask = _from_runs(shape.runs, height, width)
    elif shape.polygons:
        mask = _from_polygons([np.array(each, float).reshape(-1, 2) * unit for each in shape.polygons], height, width)
    if mask:
        return np.array(mask.box, float), mask
    if shape.box is None:
        raise ValueError("it covers no pixel of the image")
    corners = np.array(shape.box, float).reshape(2, 2) * unit
    corners[1] += corners[0] if shape.sized else 0
    if not np.isfinite(corners).all():
        raise ValueError("its box is not four numbers")
    box = np.clip(np.sort(corners, axis=0), 0, (width, height)).ravel()
    if min(box[2:] - box[:2]) < 1:
        raise ValueError("its box has no size" if min(np.ptp(corners, axis=0)) < 1 else "it lies outside the image")
    return box, None


def _from_polygons(polygons: list[np.ndarray], height: int, width: int) -> Mask | None:
    from pycocotools import mask as coco

    polygons = [each for each in polygons if len(each) >= 3]
    if not polygons:
        return None
    points = np.concatenate(polygons)
    if not (np.abs(points) < 4 * max(height, width)).all():
        raise ValueError("its outline lies far outside the image")
    x0, y0 = np.clip(np.floor(points.min(0)), 0, (width, height)).astype(int)
    x1, y1 = np.clip(np.ceil(points.max(0)) + 1, 0, (width, height)).astype(int)
    if x1 <= x0 or y1 <= y0:
        return None
    local = coco.merge(coco.frPyObjects([(each - (x0, y0)).ravel().tolist() for each in polygons], y1 - y0, x1 - x0))
    mask = _from_runs(local, y1 - y0, x1 - x0)
    return mask and Mask(mask.x + int(x0), mask.y + int(y0), mask.pixels)


def _from_runs(encoded: dict[str, Any], height: int, width: int) -> Mask | None:
    counts = encoded["counts"]
    runs = np.array(counts if isinstance(counts, list) else _unpack(counts), np.int64)
    if list(encoded["size"]) != [height, width] or (runs < 0).any() or runs.sum() != height * width:
        raise ValueError("its mask does not fit the image's size")
    if not runs[1::2].any():
        return None
    # Only the columns that the object touches are drawn.
    ends = np.cumsum(runs)
    first, last = ends[0] // height, (ends[1::2][-1] - 1) // height + 1
    lengths = np.diff(np.clip(ends, first * height, last * height), prepend=first * height).astype(int)
    return Mask.trimmed(int(first), 0, np.repeat(np.arange(len(runs)) % 2 == 1, lengths).reshape(-1, height).T)


def _unpack(text: str | bytes) -> list[int]:
    """COCO's text form: groups of five bits, and from the fourth run on, the difference from the run two before."""
    runs: list[int] = []
    value = shift = 0
    for code in text.encode() if isinstance(text, str) else text:
        value, shift = value | ((code - 48) & 31) << shift, shift + 5
        if shift > 40:
            raise ValueError("its mask's run lengths are damaged")
        if not (code - 48) & 32:
            value -= ((code - 48) & 16) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def masks_in(labels: np.ndarray) -> list[Mask]:
    """Of a label image (channel, y, x), where each value or colour is an object. With just one, each patch of it is."""
    from scipy.ndimage import find_objects

    if (labels != np.rint(labels)).any():
        raise ValueError("its values are not whole numbers")
    codes = sum(plane.astype(np.int64) << (16 * index) for index, plane in enumerate(labels[:3]))
    values, dense = np.unique(np.append(0, np.maximum(codes, 0)), return_inverse=True)
    dense = dense[1:].reshape(labels.shape[1:])
    if len(values) == 2:
        dense = cv2.connectedComponents(dense.astype(np.uint8))[1]
    return [Mask(x.start, y.start, dense[y, x] == label) for label, (y, x) in enumerate(find_objects(dense), 1)]
