"""Objects that overlap or touch."""

from dataclasses import replace

import cv2
import numpy as np

from phenostream.data.labels import renumbered
from phenostream.data.layers import Outlines
from phenostream.data.masks import Mask
from phenostream.data.objects import Objects
from phenostream.stages.detection.segmenting import with_extents

_REACH = 2
"""Pixels. Another object that lies this near is in contact."""


def without_overlap(objects: Objects) -> tuple[Objects, np.ndarray]:
    """Objects with masks, each pixel left to the smallest; and their label image. One that keeps no pixel goes."""
    labels = objects.labels
    visible = [
        mask and Mask(mask.x, mask.y, labels[mask.window] == label) for label, mask in enumerate(objects.masks, 1)
    ]
    rows = np.flatnonzero([bool(mask and mask.pixels.any()) for mask in visible])
    apart = replace(objects, layers=dict.fromkeys(objects.layers, Outlines(tuple(visible))))[rows]
    return with_extents(apart), renumbered(labels, rows, len(objects))


def contact(mask: Mask, labels: np.ndarray) -> float:
    """The share of a mask's outline along which another object of the (y, x) `labels` lies."""
    x0, y0, x1, y1 = mask.box
    top = max(y0 - _REACH, 0)
    left = max(x0 - _REACH, 0)
    around = labels[top : y1 + _REACH, left : x1 + _REACH]
    own = np.zeros(around.shape, np.uint8)
    own[y0 - top : y1 - top, x0 - left : x1 - left] = mask.pixels
    ring = around[cv2.dilate(own, None, iterations=_REACH) > own]
    return np.count_nonzero(ring) / max(len(ring), 1)
