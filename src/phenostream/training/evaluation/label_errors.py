"""Where a detector is sure and the labels disagree. Most such places are the labeller's slip."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phenostream.files.annotations import Example
from phenostream.report import overlays
from phenostream.report.page import Picture
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import measure_levels
from phenostream.training.evaluation.matching import MISSED, SAME_OBJECT_IOU, Scene

LABELLED_COLOUR = "#00b4f0"
FOUND_COLOUR = "#ff9500"
_PICTURE_SIDE = 240
_SURE_OF_CLASS = 0.8
_TOUCHING_IOU = 0.05


@dataclass(frozen=True)
class Suspect:
    """A likely label error. `labelled` and `found` are names of classes, and empty where there is no such object."""

    image: str
    kind: str
    labelled: str
    found: str
    confidence: float
    box: list[float]
    """Left, top, right and bottom, in pixels."""


def suspects(scene: Scene, classes: list[str], thresholds: np.ndarray) -> Iterator[Suspect]:
    """Yield a scene's likely label errors. `thresholds` is the least confidence of each class, of shape (classes,)."""
    found = scene.found
    pairs = scene.match(0.5, by_class=False)
    for row in np.flatnonzero(found.confidence >= thresholds[found.classes]):
        found_class = classes[found.classes[row]]
        confidence = float(found.confidence[row])
        box = _rounded(found.boxes[row])
        if pairs[row] == MISSED and scene.box_ious[row].max(initial=0) < SAME_OBJECT_IOU:
            kind = "outline differs" if _is_mostly_labelled(scene, int(row)) else "label missing"
            yield Suspect(scene.name, kind, "", found_class, round(confidence, 3), box)
        elif pairs[row] >= 0:
            labelled_class = classes[scene.true.classes[pairs[row]]]
            if labelled_class != found_class and found.class_confidence[row] > _SURE_OF_CLASS:
                confidence *= float(found.class_confidence[row])
                yield Suspect(scene.name, "wrong class", labelled_class, found_class, round(confidence, 3), box)

    is_untouched = scene.box_ious.max(axis=0, initial=0) < _TOUCHING_IOU
    for row in np.flatnonzero(is_untouched):
        labelled_class = classes[scene.true.classes[row]]
        yield Suspect(scene.name, "nothing there", labelled_class, "", 0.0, _rounded(scene.true.boxes[row]))


def picture_of(suspect: Suspect, example: Example, scene: Scene, spec: DetectorSpec) -> Picture:
    """Draw the place with its surroundings: every label in one colour, and the doubted finding in another."""
    pixels = spec.pixels_of(example.read())
    _, height, width = pixels.shape
    box = np.array(suspect.box)
    left, top, right, bottom = box
    side = int(max(2.2 * max(right - left, bottom - top), 32))
    x = int(np.clip((left + right - side) / 2, 0, max(width - side, 0)))
    y = int(np.clip((top + bottom - side) / 2, 0, max(height - side, 0)))
    scale = _PICTURE_SIDE / side

    levels = measure_levels(pixels, spec.is_colour)
    image = overlays.picture(pixels[:, y : y + side, x : x + side], levels, spec.is_colour, scale)
    doubted = scene.found[np.abs(scene.found.boxes - box).max(axis=1) < 0.1]
    overlays.draw(image, scene.true, scale, (x, y), [LABELLED_COLOUR] * len(scene.true))
    overlays.draw(image, doubted, scale, (x, y), [FOUND_COLOUR] * len(doubted))

    change = " to ".join(name for name in (suspect.labelled, suspect.found) if name)
    return Picture(suspect.kind, f"{suspect.image}: {change}", overlays.jpeg(image))


def _is_mostly_labelled(scene: Scene, row: int) -> bool:
    """Whether labelled masks cover more than half of a found object's mask."""
    mask = scene.found.masks[row]
    if mask is None:
        return False
    neighbours = scene.true[scene.box_ious[row] > 0]
    covered = sum(mask.shared_pixels(other) for other in neighbours.masks if other)
    return 2 * covered > mask.pixels.sum()


def _rounded(box: np.ndarray) -> list[float]:
    return box.astype(float).round(1).tolist()
