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
        """In pixels: of its mask, or without one, of its box."""
        if self.mask:
            return float(np.count_nonzero(self.mask.pixels))
        return float(np.prod(self.box[2:] - self.box[:2]))


def find_crowds(annotations: Iterable[Annotation]) -> tuple[set[Annotation], list[str]]:
    """The annotations that are neither learnt nor scored, and what to tell the user of each file with flagged ones."""
    by_file = defaultdict(list)
    for annotation in annotations:
        by_file[annotation.file].append(annotation)
    crowds = set()
    notes = []
    for file, in_file in by_file.items():
        flagged = [annotation for annotation in in_file if annotation.shape.crowd]
        if not flagged:
            continue
        singles = _single_objects(in_file)
        ignored = [annotation for annotation in flagged if annotation not in singles]
        crowds.update(ignored)
        if ignored:
            notes.append(f"{file}: crowd regions and difficult objects are neither learnt nor scored: {_cite(ignored)}")
        guessed = [annotation for annotation in flagged if annotation in singles and not annotation.shape.from_cvat]
        if guessed:
            notes.append(f"{file}: masks with `iscrowd` that look like one object are read as one: {_cite(guessed)}")
    return crowds, notes


def _cite(annotations: list[Annotation]) -> str:
    first = annotations[0]
    more = f", and {len(annotations) - 1:,} more" if len(annotations) > 1 else ""
    return f"annotation {first.number} of {first.image}{more}"


def _single_objects(annotations: list[Annotation]) -> set[Annotation]:
    """Of one file's annotations, the flagged masks that show one object."""
    piece_counts = {each: _count_pieces(each.mask) for each in annotations if each.mask and each.is_doubtful}
    unflagged_area = _median_areas(each for each in annotations if not each.shape.crowd)
    flagged_area = _median_areas(each for each, pieces in piece_counts.items() if pieces == 1)
    all_are_flagged = all(each.shape.crowd and not each.shape.from_cvat for each in annotations)
    # A file with run lengths that are not flagged uses the flag as COCO does.
    flag_is_meant = any(each.shape.runs and not each.shape.crowd for each in annotations)

    def is_single(annotation: Annotation) -> bool:
        is_one_piece = piece_counts[annotation] == 1
        usual_area = unflagged_area.get(annotation.name, 0)
        if annotation.shape.from_cvat or all_are_flagged:
            # An object that others cross is in pieces, but is no larger for it.
            return is_one_piece or annotation.area <= _SEVERAL * flagged_area.get(annotation.name, usual_area)
        return not flag_is_meant and is_one_piece and annotation.area <= _SEVERAL * usual_area

    return set(filter(is_single, piece_counts))


def _median_areas(annotations: Iterable[Annotation]) -> dict[str, float]:
    """By class, in pixels."""
    areas_of = defaultdict(list)
    for annotation in annotations:
        areas_of[annotation.name].append(annotation.area)
    return {name: float(np.median(areas)) for name, areas in areas_of.items()}


def _count_pieces(mask: Mask) -> int:
    _, _, statistics, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask.pixels, np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    return int((areas >= _SPECK * areas.max()).sum())
