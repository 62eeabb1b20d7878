"""Pairing found objects with labelled ones, by COCO's rules."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phenostream.data.boxes import box_area, box_iou, box_overlap
from phenostream.data.objects import Objects

MISSED, NEITHER = -1, -2
"""In place of a labelled object's index: a false finding, and one that counts neither way."""


@dataclass(frozen=True)
class Scene:
    """One image's labelled and found objects; the found ones surest first."""

    name: str
    shape: tuple[int, int]
    true: Objects
    ignored: np.ndarray
    found: Objects

    @cached_property
    def box_ious(self) -> np.ndarray:
        return box_iou(self.found.boxes[:, None].astype(float), self.true.boxes[None].astype(float))

    @cached_property
    def mask_ious(self) -> np.ndarray:
        """A labelled object without a mask is matched by its box."""
        ious = self.box_ious.copy()
        for row, column in zip(*np.nonzero(ious), strict=True):
            if (found := self.found.masks[row]) and (true := self.true.masks[column]):
                shared = found.shared_pixels(true)
                ious[row, column] = shared / (np.count_nonzero(found.pixels) + np.count_nonzero(true.pixels) - shared)
        return ious

    @cached_property
    def excused(self) -> np.ndarray:
        """Found objects that may go unmatched: in a crowd, or cut by the border and near no labelled object."""
        boxes = self.found.boxes
        in_crowd = (box_overlap(boxes[:, None], self.ignored[None]) >= box_area(boxes)[:, None] / 2).any(1)
        return in_crowd | (self.found.on_border(*self.shape) & (self.box_ious.max(1, initial=0) < 0.1))

    def match(self, iou: float, masks: bool = False, by_class: bool = True) -> np.ndarray:
        """For each found object, the labelled one that it takes, `MISSED` or `NEITHER`."""
        ious = self.mask_ious if masks else self.box_ious
        ious = ious * (self.found.classes[:, None] == self.true.classes) if by_class else ious.copy()
        pairs = np.where(self.excused, NEITHER, MISSED)
        for row in np.flatnonzero(ious.max(1, initial=0) >= iou):
            if ious[row, best := ious[row].argmax()] >= iou:
                pairs[row], ious[:, best] = best, 0
        return pairs

    def above(self, thresholds: np.ndarray) -> "Scene":
        sure = self.found[self.found.confidence >= thresholds[self.found.classes]]
        return Scene(self.name, self.shape, self.true, self.ignored, sure)
