"""Telling COCO's crowd regions from single objects that are only flagged as crowds.

In COCO itself, `iscrowd` marks a region of many objects. CVAT sets it on every mask that it writes as run lengths,
which is whatever was drawn with a brush, so there the mask has to tell.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from phenostream.data.masks import Mask
from phenostream.files.annotations.shapes import Shape

_SEVERAL = 1.5
"""A mask this many times its class's median area has room for more than one object."""
_SPECK = 0.1
"""A piece under this share of a mask's largest one is a slip of the brush."""


@dataclass(frozen=True, eq=False)
class Annotation:
    """A shape, drawn on its image."""

    file: str
    image: str
    number: int
    """Among the image's annotations in that file, from 1."""
    name: str
    box: np.ndarray
    """x0, y0, x1, y1 in pixels."""
    mask: Mask | None
    shape: Shape

    @property
    def is_doubtful(self) -> bool:
        """Its crowd flag may say no more than that it is a mask."""
        return self.shape.crowd and bool(self.shape.runs) and self.mask is not None

    @property
    def area(self) -> float:
        return float(np.count_nonzero(self.mask.pixels) if self.mask else np.prod(self.box[2:] - self.box[:2]))


def find_crowds(annotations: Iterable[Annotation]) -> tuple[set[Annotation], list[str]]:
    """Those that count neither way, and what to tell the user of each file that has any."""
    by_file = defaultdict(list)
    for each in annotations:
        by_file[each.file].append(each)
    crowds, notes = set(), []
    for file, its in by_file.items():
        flagged = [each for each in its if each.shape.crowd]
        single = _single_objects(its) if flagged else set()
        ignored = [each for each in flagged if each not in single]
        crowds.update(ignored)
        if ignored:
            notes.append(f"{file}: crowd regions and difficult objects are neither learnt nor scored: {_some(ignored)}")
        judged = [each for each in flagged if each in single and not each.shape.from_cvat]
        if judged:
            notes.append(f"{file}: masks with `iscrowd` that look like one object are read as one: {_some(judged)}")
    return crowds, notes


def _some(annotations: list[Annotation]) -> str:
    first = annotations[0]
    more = f", and {len(annotations) - 1:,} more" if len(annotations) > 1 else ""
    return f"annotation {first.number} of {first.image}{more}"


def _single_objects(annotations: list[Annotation]) -> set[Annotation]:
    """Of one file's annotations, the flagged masks that show one object."""
    pieces = {each: _count_pieces(each.mask) for each in annotations if each.mask and each.is_doubtful}
    areas = defaultdict(list)
    for each in annotations:
        if not each.shape.crowd or pieces.get(each) == 1:
            areas[each.name, each.shape.crowd].append(each.area)
    usual = {key: float(np.median(its)) for key, its in areas.items()}
    all_are_flagged = all(each.shape.crowd and not each.shape.from_cvat for each in annotations)
    flag_is_meant = any(each.shape.runs and not each.shape.crowd for each in annotations)

    def is_single(mask: Annotation) -> bool:
        of_unflagged = usual.get((mask.name, False), 0)
        if mask.shape.from_cvat or all_are_flagged:
            # An object that others cross is in pieces, but is no larger for it.
            return pieces[mask] == 1 or mask.area <= _SEVERAL * usual.get((mask.name, True), of_unflagged)
        return not flag_is_meant and pieces[mask] == 1 and mask.area <= _SEVERAL * of_unflagged

    return set(filter(is_single, pieces))


def _count_pieces(mask: Mask) -> int:
    statistics = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask.pixels, np.uint8))[2]
    areas = statistics[1:, cv2.CC_STAT_AREA]
    return int((areas >= _SPECK * areas.max()).sum())
