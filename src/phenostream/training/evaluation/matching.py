"""Pairing found objects with labelled ones, by COCO's rules."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phenostream.data.boxes import box_area, box_iou, box_overlap, touches_border
from phenostream.data.objects import Objects

MISSED = -1
"""In place of a labelled object's index, for a false positive."""
NEITHER = -2
"""In place of a labelled object's index, for a found object that counts neither way."""
SAME_OBJECT_IOU = 0.3
"""Boxes that overlap this much are taken to be on one object, even if they are too far apart to match."""


@dataclass(frozen=True)
class Scene:
    """One image's labelled and found objects, with the found ones surest first."""

    name: str
    shape: tuple[int, int]
    """Height and width, in pixels."""
    true: Objects
    ignored: np.ndarray
    """The boxes of crowds that were not labelled one by one, of shape (crowds, 4), in pixels."""
    found: Objects

    @cached_property
    def box_ious(self) -> np.ndarray:
        """The intersection over union of boxes, of shape (found, labelled)."""
        return box_iou(self.found.boxes[:, None].astype(float), self.true.boxes[None].astype(float))

    @cached_property
    def mask_ious(self) -> np.ndarray:
        """As `box_ious`, but of masks. An object without a mask is compared by its box."""
        ious = self.box_ious.copy()
        for row, column in np.argwhere(ious):
            found = self.found.masks[row]
            true = self.true.masks[column]
            if found and true:
                intersection = found.shared_pixels(true)
                union = np.count_nonzero(found.pixels) + np.count_nonzero(true.pixels) - intersection
                ious[row, column] = intersection / union
        return ious

    @cached_property
    def excused(self) -> np.ndarray:
        """Which found objects may go unmatched, of shape (found,).

        They lie mostly in a crowd, or are cut by the border and near no labelled object.
        """
        boxes = self.found.boxes
        area_in_crowds = box_overlap(boxes[:, None], self.ignored[None])
        in_crowd = (area_in_crowds >= box_area(boxes)[:, None] / 2).any(axis=1)
        is_alone = self.box_ious.max(axis=1, initial=0) < 0.1
        return in_crowd | (touches_border(self.found.boxes, self.shape) & is_alone)

    def match(self, iou: float, masks: bool = False, by_class: bool = True) -> np.ndarray:
        """Give each found object, surest first, the free labelled object that it overlaps most, by at least `iou`.

        Returns the labelled object's index, `MISSED` or `NEITHER` for each, with the shape (found,).
        """
        ious = (self.mask_ious if masks else self.box_ious).copy()
        if by_class:
            ious *= self.found.classes[:, None] == self.true.classes
        pairs = np.where(self.excused, NEITHER, MISSED)
        for row in np.flatnonzero(ious.max(axis=1, initial=0) >= iou):
            best = ious[row].argmax()
            if ious[row, best] >= iou:
                pairs[row] = best
                ious[:, best] = 0
        return pairs

    def above(self, thresholds: np.ndarray) -> "Scene":
        """Keep the found objects whose confidence reaches their class's threshold, of shape (classes,)."""
        is_sure = self.found.confidence >= thresholds[self.found.classes]
        return replace(self, found=self.found[is_sure])
