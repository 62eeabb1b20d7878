"""`evaluate`: a detector against labelled images."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from phenostream.data.errors import InputError
from phenostream.files.annotations import Dataset, read_dataset
from phenostream.files.discovery import list_files
from phenostream.models.backends import open_network
from phenostream.models.bundle import Model
from phenostream.models.cores import usable_cores
from phenostream.models.network import NETWORK
from phenostream.report.page import Picture
from phenostream.stages.detection.detector import Detector
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.training.evaluation import figures, label_errors
from phenostream.training.evaluation.matching import Scene
from phenostream.training.evaluation.pages import detector_page
from phenostream.training.evaluation.saving import Facts, facts_about, save_evaluation
from phenostream.training.evaluation.scenes import look_at

MOST_PICTURES = 60


@dataclass(frozen=True)
class _Detections:
    """A data set, and what the detector found in each image of it that could be used."""

    dataset: Dataset
    scenes: list[Scene]
    has_masks: bool
    """Whether both the detector and the labels have masks."""

    def outcomes(self, classes: list[str], thresholds: np.ndarray) -> Facts:
        return figures.at_thresholds([scene.above(thresholds) for scene in self.scenes], classes, self.has_masks)


def evaluate(
    model: Model,
    data: Path,
    against: Path | None,
    out: Path | None,
    threshold: float | None,
    tile: int | None,
    axes: str | None,
) -> Facts:
    """Judge a detector on the labelled images in `data`, and compare its accuracy there with that on `against`.

    `threshold` replaces the model's own least confidences, and `tile` is in pixels.
    Returns the contents of `evaluation.json`, and writes it and a report to `out` if that is given.
    """
    spec = DetectorSpec.of(model)
    detector = Detector(spec, open_network(model.files.get(NETWORK, b""), usable_cores()))
    thresholds = detector.thresholds(threshold)

    detections = _detect_all(detector, data, tile, axes)
    scenes = detections.scenes
    outcomes = detections.outcomes(spec.classes, thresholds)
    comparison = None
    if against:
        other_outcomes = _detect_all(detector, against, tile, axes).outcomes(spec.classes, thresholds)
        comparison = figures.compare_accuracy(outcomes, other_outcomes)
    suspects = [suspect for scene in scenes for suspect in label_errors.suspects(scene, spec.classes, thresholds)]
    suspects.sort(key=lambda suspect: -suspect.confidence)

    facts = facts_about(model) | {
        "images": len(scenes),
        "classes": spec.classes,
        "thresholds": dict(zip(spec.classes, thresholds.tolist(), strict=True)),
        "box": figures.average_precisions(scenes, spec.classes, masks=False),
        "mask": figures.average_precisions(scenes, spec.classes, masks=True) if detections.has_masks else None,
        **outcomes,
        "comparison": comparison,
        "label_errors": [asdict(suspect) for suspect in suspects],
        "problems": detections.dataset.problems,
    }
    if out:
        inputs = [folder / file for folder in (data, against) if folder for file in list_files(folder, {})]
        pictures = _pictures(suspects[:MOST_PICTURES], detections, spec)
        save_evaluation(facts, detector_page(data.resolve().name, facts, pictures), out, inputs)
    return facts


def _detect_all(detector: Detector, folder: Path, tile: int | None, axes: str | None) -> _Detections:
    classes = detector.spec.classes
    dataset = read_dataset(folder, axes).with_classes(classes)
    if len(dataset.classes) > len(classes):
        raise InputError(f"{folder} has the class {dataset.classes[-1]!r}; the model's are: {', '.join(classes)}")
    scenes = []
    for example in dataset.examples:
        try:
            scenes.append(look_at(detector, example, tile))
        except InputError as error:
            dataset.problems.append(f"{example.name} is not used: {error}")
    if not any(len(scene.true) for scene in scenes):
        raise InputError(dataset.problems[-1])
    labels_have_masks = any(any(scene.true.masks) for scene in scenes)
    return _Detections(dataset, scenes, detector.spec.masks and labels_have_masks)


def _pictures(
    suspects: Sequence[label_errors.Suspect], detections: _Detections, spec: DetectorSpec
) -> Iterator[Picture]:
    examples = {example.name: example for example in detections.dataset.examples}
    scenes = {scene.name: scene for scene in detections.scenes}
    for suspect in suspects:
        yield label_errors.picture_of(suspect, examples[suspect.image], scenes[suspect.image], spec)
