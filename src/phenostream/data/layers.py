"""A layer gives each object its pixels: as separate masks, which may overlap, or as one label image."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from phenostream.data import archive
from phenostream.data.boxes import box_area
from phenostream.data.labels import from_tiff, measure_extents, renumbered, to_tiff
from phenostream.data.masks import Mask


@dataclass(frozen=True, eq=False)
class Outlines:
    """A mask for each object, or None for one that has only its box."""

    each: tuple[Mask | None, ...]

    def masks(self, count: int) -> tuple[Mask | None, ...]:
        return self.each

    def labels(self, boxes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """An object without a mask fills its box. Where objects overlap, the smaller lies on top."""
        labels = np.zeros(shape, np.uint16 if len(boxes) < 2**16 else np.uint32)
        for row in np.argsort(-np.sqrt(box_area(boxes)), kind="stable"):
            mask = self.each[row]
            if mask:
                labels[mask.window][mask.pixels] = row + 1
            else:
                x0, y0, x1, y1 = np.rint(boxes[row]).astype(int)
                labels[y0:y1, x0:x1] = row + 1
        return labels

    def take(self, rows: np.ndarray, count: int) -> "Outlines":
        return Outlines(tuple(self.each[row] for row in rows))

    def to_bytes(self) -> bytes:
        boxes = np.array([mask.box if mask else (0, 0, 0, 0) for mask in self.each], np.int64).reshape(-1, 4)
        pixels = np.concatenate([np.empty(0, bool), *(mask.pixels.ravel() for mask in self.each if mask)])
        return archive.pack({}, {"boxes": boxes, "bits": np.packbits(pixels)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Outlines":
        arrays = archive.unpack(data)[1]
        pixels = np.unpackbits(arrays["bits"]).view(bool)
        spans = pairwise([0, *np.cumsum(box_area(arrays["boxes"]))])
        masks = (
            Mask(x0, y0, pixels[start:end].reshape(y1 - y0, x1 - x0)) if end > start else None
            for (x0, y0, x1, y1), (start, end) in zip(arrays["boxes"].tolist(), spans, strict=True)
        )
        return cls(tuple(masks))


@dataclass(frozen=True, eq=False)
class LabelImage:
    """Objects that do not overlap."""

    image: np.ndarray | bytes
    """(y, x), or its TIFF file. That is decoded only if the pixels are asked for."""

    @property
    def _array(self) -> np.ndarray:
        return from_tiff(self.image) if isinstance(self.image, bytes) else self.image

    def masks(self, count: int) -> tuple[Mask | None, ...]:
        labels = self._array
        boxes = measure_extents(labels, count).boxes.tolist()
        return tuple(
            Mask(x0, y0, labels[y0:y1, x0:x1] == label) if x1 > x0 else None
            for label, (x0, y0, x1, y1) in enumerate(boxes, 1)
        )

    def labels(self, boxes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        return self._array

    def take(self, rows: np.ndarray, count: int) -> "LabelImage":
        return LabelImage(renumbered(self._array, rows, count))

    def to_bytes(self) -> bytes:
        """A TIFF file."""
        return self.image if isinstance(self.image, bytes) else to_tiff(self.image)

    @classmethod
    def from_bytes(cls, data: bytes) -> "LabelImage":
        return cls(data)


Layer: TypeAlias = Outlines | LabelImage
