"""Objects that are parts of others, such as the junctions of a hypha."""

from collections.abc import Mapping, Sequence

import numpy as np

from phenostream.data.boxes import box_area, box_overlap
from phenostream.data.objects import Objects

_LEAST_HELD = 0.5


def link_parts(objects: Objects, parts: Mapping[int, Sequence[int]]) -> np.ndarray:
    """For each object whose class is a key of `parts`, the row of the whole that holds most of it. Otherwise -1."""
    owners = np.full(len(objects), -1, np.int32)
    for part, classes in parts.items():
        wholes = np.flatnonzero(np.isin(objects.classes, classes))
        if not len(wholes):
            continue
        wholes = wholes[np.argsort(objects.sizes[wholes])]  # Of two that hold it equally, the smaller wins.
        for row in np.flatnonzero(objects.classes == part).tolist():
            held = _held(objects, row, wholes)
            if held.max() >= _LEAST_HELD:
                owners[row] = wholes[held.argmax()]
    return owners


def _held(objects: Objects, row: int, wholes: np.ndarray) -> np.ndarray:
    """The share of the part's box in each whole's; where that is enough, plus the share of its mask."""
    box = objects.boxes[row]
    held = (box_overlap(box, objects.boxes[wholes]) / box_area(box)).round(1)
    inner = objects.masks[row]
    for index in np.flatnonzero(held >= _LEAST_HELD):
        outer = objects.masks[wholes[index]]
        if inner and outer:
            held[index] += inner.shared_pixels(outer) / inner.pixels.sum()
    return held
