"""An annotation as a file gives it, and turning it into a box and a mask once the image's size is known."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from phenostream.data.masks import Mask

_FIRST_CHARACTER = 48
_BITS_A_CHARACTER = 5
_VALUE_BITS = 0b011111
_SIGN_BIT = 0b010000
_CONTINUES_BIT = 0b100000
"""These five describe COCO's text form of run lengths."""
_MOST_BITS_A_RUN = 40


@dataclass(frozen=True)
class Shape:
    """One annotation. Its values are as the file has them, unchecked, so that a bad one costs only this annotation."""

    name: object
    box: Any = None
    """x0, y0, x1, y1; with `sized`, x0, y0, width, height."""
    sized: bool = False
    polygons: Any = None
    """Each is a list of (x, y), or of x and y in turn."""
    runs: dict[str, Any] | None = None
    """COCO's run-length encoding of a mask."""
    relative: bool = False
    """Coordinates are shares of the image's width and height."""
    crowd: bool = False
    """Neither to be found nor to be missed."""
    from_cvat: bool = False
    problem: str = ""
    """Why it cannot be used, if the reader already knows."""


@dataclass(frozen=True)
class Labels:
    """What one file says of one image."""

    image: str
    shapes: list[Shape]
    size: tuple[int, int] | None = None
    """The height and width that the file states."""


def resolve(shape: Shape, height: int, width: int) -> tuple[np.ndarray, Mask | None]:
    """The shape's box (x0, y0, x1, y1 in pixels, cut to the image), and its mask if it has one.

    Raises `ValueError` or `TypeError`, with the reason, for a bad annotation.
    """
    if shape.problem:
        raise ValueError(shape.problem)
    unit = np.array([width, height] if shape.relative else [1, 1], float)
    mask = None
    if shape.runs:
        mask = _from_runs(shape.runs, height, width)
    elif shape.polygons:
        polygons = [np.array(polygon, float).reshape(-1, 2) * unit for polygon in shape.polygons]
        mask = _from_polygons(polygons, height, width)
    if mask:
        return np.array(mask.box, float), mask
    if shape.box is None:
        raise ValueError("it covers no pixel of the image")
    corners = np.array(shape.box, float).reshape(2, 2) * unit
    if shape.sized:
        corners[1] += corners[0]
    if not np.isfinite(corners).all():
        raise ValueError("its box is not four numbers")
    box = np.clip(np.sort(corners, axis=0), 0, (width, height)).ravel()
    if min(box[2:] - box[:2]) < 1:
        had_no_size = min(np.ptp(corners, axis=0)) < 1
        raise ValueError("its box has no size" if had_no_size else "it lies outside the image")
    return box, None


def _from_polygons(polygons: list[np.ndarray], height: int, width: int) -> Mask | None:
    from pycocotools import mask as coco

    polygons = [polygon for polygon in polygons if len(polygon) >= 3]
    if not polygons:
        return None
    points = np.concatenate(polygons)
    if not (np.abs(points) < 4 * max(height, width)).all():
        raise ValueError("its outline lies far outside the image")
    x0, y0 = np.clip(np.floor(points.min(0)), 0, (width, height)).astype(int)
    x1, y1 = np.clip(np.ceil(points.max(0)) + 1, 0, (width, height)).astype(int)
    if x1 <= x0 or y1 <= y0:
        return None
    # Only the window around the polygons is drawn.
    window_size = (y1 - y0, x1 - x0)
    in_window = [(polygon - np.array([x0, y0])).ravel().tolist() for polygon in polygons]
    encoded = coco.merge(coco.frPyObjects(in_window, *window_size))
    mask = _from_runs(encoded, *window_size)
    if not mask:
        return None
    return Mask(mask.x + int(x0), mask.y + int(y0), mask.pixels)


def _from_runs(encoded: dict[str, Any], height: int, width: int) -> Mask | None:
    """The runs go down the columns, and are background and object in turn."""
    counts = encoded["counts"]
    runs = np.array(counts if isinstance(counts, list) else _decode_runs(counts), np.int64)
    if list(encoded["size"]) != [height, width] or (runs < 0).any() or runs.sum() != height * width:
        raise ValueError("its mask does not fit the image's size")
    if not runs[1::2].any():
        return None
    # Only the columns that the object touches are drawn.
    ends = np.cumsum(runs)
    last_object_pixel = ends[1::2][-1] - 1
    first_column = ends[0] // height
    end_column = last_object_pixel // height + 1
    start = first_column * height
    lengths = np.diff(np.clip(ends, start, end_column * height), prepend=start).astype(int)
    is_object = np.arange(len(runs)) % 2 == 1
    columns = np.repeat(is_object, lengths).reshape(-1, height)
    return Mask.trimmed(int(first_column), 0, columns.T)


def _decode_runs(text: str | bytes) -> list[int]:
    """COCO's text form: groups of five bits, and from the fourth run on, the difference from the run two before."""
    characters = text.encode() if isinstance(text, str) else text
    runs: list[int] = []
    value = bits = 0
    for character in characters:
        group = character - _FIRST_CHARACTER
        value |= (group & _VALUE_BITS) << bits
        bits += _BITS_A_CHARACTER
        if bits > _MOST_BITS_A_RUN:
            raise ValueError("its mask's run lengths are damaged")
        if group & _CONTINUES_BIT:
            continue
        if group & _SIGN_BIT:
            value -= 1 << bits
        if len(runs) > 2:
            value += runs[-2]
        runs.append(value)
        value = bits = 0
    return runs


def masks_in(labels: np.ndarray) -> list[Mask]:
    """The objects in a label image (channel, y, x): one for each value or colour but zero.

    If there is only one such value, each connected region of it is an object.
    """
    from scipy.ndimage import find_objects

    if (labels != np.rint(labels)).any():
        raise ValueError("its values are not whole numbers")
    colours = sum(plane.astype(np.int64) << (16 * index) for index, plane in enumerate(labels[:3]))
    # With a zero put in front, the background gets the number 0 even in an image that has none.
    values, numbered = np.unique(np.append(0, np.maximum(colours, 0)), return_inverse=True)
    numbered = numbered[1:].reshape(labels.shape[1:])
    if len(values) == 2:
        _, numbered = cv2.connectedComponents(numbered.astype(np.uint8))
    masks = []
    for label, (rows, columns) in enumerate(find_objects(numbered), 1):
        masks.append(Mask(columns.start, rows.start, numbered[rows, columns] == label))
    return masks
