"""Where a detector is sure and the labels disagree. Most such places are the labeller's slip."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phenostream.data.masks import Mask
from phenostream.files.annotations import Example
from phenostream.report import overlays
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import measure_levels
from phenostream.training.evaluation.matching import MISSED, Scene

LABELLED, FOUND = "#00b4f0", "#ff9500"
_SIDE = 240


@dataclass(frozen=True)
class Suspect:
    image: str
    kind: str
    labelled: str
    found: str
    confidence: float
    box: list[float]


def suspects(scene: Scene, classes: list[str], thresholds: np.ndarray) -> Iterator[Suspect]:
    pairs, found = scene.match(0.5, by_class=False), scene.found
    for row in np.flatnonzero(found.confidence >= thresholds[found.classes]):
        name, sure, box = (
            classes[found.classes[row]],
            float(found.confidence[row]),
            found.boxes[row].astype(float).round(1).tolist(),
        )
        if pairs[row] == MISSED and scene.box_ious[row].max(initial=0) < 0.3:
            kind = "outline differs" if _is_labelled(found.masks[row], scene, int(row)) else "label missing"
            yield Suspect(scene.name, kind, "", name, round(sure, 3), box)
        elif (
            pairs[row] >= 0
            and (label := classes[scene.true.classes[pairs[row]]]) != name
            and found.class_confidence[row] > 0.8
        ):
            yield Suspect(
                scene.name, "wrong class", label, name, round(sure * float(found.class_confidence[row]), 3), box
            )
    for row in np.flatnonzero(scene.box_ious.max(0, initial=0) < 0.05):
        yield Suspect(
            scene.name,
            "nothing there",
            classes[scene.true.classes[row]],
            "",
            0.0,
            scene.true.boxes[row].astype(float).round(1).tolist(),
        )


def _is_labelled(mask: Mask | None, scene: Scene, row: int) -> bool:
    others = filter(None, scene.true[scene.box_ious[row] > 0].masks)
    return mask is not None and 2 * sum(map(mask.shared_pixels, others)) > mask.pixels.sum()


def picture_of(suspect: Suspect, example: Example, scene: Scene, spec: DetectorSpec) -> bytes:
    """The place with its surroundings: every label in one colour, and the doubted finding in another."""
    pixels, box = spec.pixels_of(example.read()), np.array(suspect.box)
    side = int(max(2.2 * (box[2:] - box[:2]).max(), 32))
    x, y = np.clip((box[:2] + box[2:] - side) / 2, 0, np.maximum(np.array(pixels.shape[:0:-1]) - side, 0)).astype(int)
    image = overlays.picture(
        pixels[:, y : y + side, x : x + side], measure_levels(pixels, spec.is_colour), spec.is_colour, _SIDE / side
    )
    doubted = scene.found[np.abs(scene.found.boxes - box).max(1) < 0.1]
    for objects, colour in ((scene.true, LABELLED), (doubted, FOUND)):
        overlays.draw(image, objects, _SIDE / side, (x, y), [colour] * len(objects))
    return overlays.jpeg(image)
