"""Objects in one image, found or labelled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenostream.data.boxes import box_area, box_overlap
from phenostream.data.masks import Mask


@dataclass(frozen=True)
class Objects:
    boxes: np.ndarray
    """(object, 4) as x0, y0, x1, y1 in pixels, end exclusive."""
    classes: np.ndarray
    """Indices into a list of names."""
    confidence: np.ndarray
    """That there is an object here, whatever its class."""
    masks: tuple[Mask | None, ...]
    class_confidence: np.ndarray

    @classmethod
    def labelled(cls, boxes: Sequence, classes: Sequence[int], masks: Sequence[Mask | None]) -> "Objects":
        sure = np.ones(len(boxes), np.float32)
        return cls(np.array(boxes, np.float32).reshape(-1, 4), np.array(classes, int), sure, tuple(masks), sure)

    @classmethod
    def joined(cls, parts: Sequence["Objects"]) -> "Objects":
        parts = parts or [cls.labelled([], [], [])]
        arrays = {n: np.concatenate([getattr(p, n) for p in parts]) for n in vars(parts[0]) if n != "masks"}
        return cls(masks=tuple(mask for part in parts for mask in part.masks), **arrays)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, chosen: np.ndarray) -> "Objects":
        rows = np.arange(len(self))[chosen]
        arrays = {name: value[rows] for name, value in vars(self).items() if name != "masks"}
        return Objects(masks=tuple(self.masks[row] for row in rows), **arrays)

    @property
    def sizes(self) -> np.ndarray:
        """The side of a square as large as each box."""
        return np.sqrt(box_area(self.boxes))

    def on_border(self, height: int, width: int) -> np.ndarray:
        return np.concatenate([self.boxes[:, :2], (width, height) - self.boxes[:, 2:]], axis=1).min(1) < 1.5

    def label_image(self, height: int, width: int) -> np.ndarray:
        """Object i is i + 1; one without a mask fills its box. Where objects overlap, the smaller lies on top."""
        labels = np.zeros((height, width), np.uint16 if len(self) < 2**16 else np.uint32)
        for row in np.argsort(-self.sizes, kind="stable"):
            if mask := self.masks[row]:
                labels[mask.window][mask.pixels] = row + 1
            else:
                x0, y0, x1, y1 = np.rint(self.boxes[row]).astype(int)
                labels[y0:y1, x0:x1] = row + 1
        return labels


def without_scraps(labels: np.ndarray, least_area: float) -> tuple[np.ndarray, np.ndarray]:
    """int32 labels from 1 without gaps, and the rows (old label − 1) of those that were kept."""
    kept = np.bincount(labels.ravel()) >= least_area
    kept[0] = False
    return (np.cumsum(kept, dtype=np.int32) * kept).take(labels), np.flatnonzero(kept) - 1


def link_parts(objects: Objects, parts: dict[int, list[int]]) -> np.ndarray:
    """For each object whose class is a key of `parts`, the row of the whole that holds most of it. Otherwise -1."""
    owners = np.full(len(objects), -1, np.int32)
    for part, classes in parts.items():
        wholes = np.flatnonzero(np.isin(objects.classes, classes))
        wholes = wholes[np.argsort(objects.sizes[wholes])]  # Of two that hold it equally, the smaller wins.
        for row in np.flatnonzero(objects.classes == part) if len(wholes) else ():
            held = (box_overlap(objects.boxes[row], objects.boxes[wholes]) / box_area(objects.boxes[row])).round(1)
            for index in np.flatnonzero(held >= 0.5):
                if (inner := objects.masks[row]) and (outer := objects.masks[wholes[index]]):
                    held[index] += inner.shared_pixels(outer) / inner.pixels.sum()
            if held.max() >= 0.5:
                owners[row] = wholes[held.argmax()]
    return owners


def class_key(name: str) -> str:
    """Names that differ only in case or spacing are one class."""
    return " ".join(name.casefold().replace("_", " ").split())
