"""Label images: (y, x) of integers, in which 0 is background and object i is i + 1."""

import io
from dataclasses import dataclass

import numpy as np
import tifffile

_STRIP_PIXELS = 2**22


@dataclass(frozen=True)
class Extents:
    """Of each object in a label image. One that has no pixel has an area of 0, and no centroid."""

    areas: np.ndarray
    """In pixels."""
    boxes: np.ndarray
    centroids: np.ndarray
    """(object, 2) as x, y, where the first pixel's centre is at 0.5."""


def measure_extents(labels: np.ndarray, count: int) -> Extents:
    """Of objects 1 to `count`. It works on each row's runs of one label, which are far fewer than the pixels."""
    height, width = labels.shape
    is_start = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=is_start[:, 1:])
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=labels.size)
    y, x = np.divmod(starts, width)
    rows = labels[y, x].astype(np.intp) - 1
    rows, x, y, lengths = (each[rows >= 0] for each in (rows, x, y, lengths))

    areas = np.bincount(rows, lengths, count)
    sums = np.column_stack([np.bincount(rows, lengths * middle, count) for middle in (x + lengths / 2, y + 0.5)])
    with np.errstate(invalid="ignore"):
        centroids = sums / areas[:, None]
    boxes = np.tile(np.array([width, height, 0, 0], np.intp), (count, 1))
    np.minimum.at(boxes[:, 0], rows, x)
    np.minimum.at(boxes[:, 1], rows, y)
    np.maximum.at(boxes[:, 2], rows, x + lengths)
    np.maximum.at(boxes[:, 3], rows, y + 1)
    return Extents(areas, boxes.astype(np.int32), centroids)


def renumbered(labels: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Of its `count` objects only those in `rows`, numbered from 1 in that order."""
    if np.array_equal(rows, np.arange(count)):
        return labels
    numbers = np.zeros(count + 1, labels.dtype)
    numbers[rows + 1] = np.arange(1, len(rows) + 1)
    result = np.empty(labels.shape, labels.dtype)
    strips = 1 + labels.size // _STRIP_PIXELS  # `take` widens its indices to 64 bits.
    for old, new in zip(np.array_split(labels, strips), np.array_split(result, strips), strict=True):
        new[:] = numbers.take(old)
    return result


def to_tiff(labels: np.ndarray) -> bytes:
    """A compressed TIFF of 16 bits, or of 32 where the labels need them."""
    file = io.BytesIO()
    labels = labels.astype(np.uint16 if labels.max() < 2**16 else np.uint32, copy=False)
    tifffile.imwrite(file, labels, compression="zlib", compressionargs={"level": 1}, metadata=None, maxworkers=1)
    return file.getvalue()


def from_tiff(tiff: bytes) -> np.ndarray:
    """The labels in a file that `to_tiff` made."""
    return np.asarray(tifffile.imread(io.BytesIO(tiff), maxworkers=1))
