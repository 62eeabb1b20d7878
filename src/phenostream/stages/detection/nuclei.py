"""Finding the nuclei of a surveyed field, whose size and brightness are known in a way that debris does not upset."""

from dataclasses import replace

import numpy as np

from phenostream.data.boxes import border_distance, box_centres
from phenostream.data.field import Field
from phenostream.data.labels import measure_extents, renumbered
from phenostream.data.layers import LabelImage
from phenostream.data.objects import Objects
from phenostream.models.bundle import Model, ModelName, load_model
from phenostream.stages.detection import watershed
from phenostream.stages.detection.detector import load_detector
from phenostream.stages.features.cells import ring_width
from phenostream.stages.tiling.levels import LEAST_SPAN, Levels
from phenostream.stages.tiling.survey import corrected, occupied_tiles

LEAST_CONFIDENCE = 0.5
"""Above a counting threshold: a speck among the controls does a screen more harm than a missed nucleus."""
_SPAN = 1.6
"""A field's span of levels, in typical nuclei's brightnesses."""


def find_nuclei(field: Field, model: Model | ModelName | None = "nuclei") -> Objects:
    """The nuclei of a field from `survey_field`, by a detector or, with None, by a threshold. They do not overlap.

    The column `on_border` says whether the border cuts the nucleus or the ring around it.
    """
    survey = field.surveyed
    if not (survey.diameter and survey.brightness):
        labels, confidence = np.zeros(field.shape, np.int32), np.empty(0)
    elif model is None:
        labels, confidence = _by_threshold(field, survey.diameter, survey.brightness)
    else:
        labels, confidence = _by_detector(field, load_model(model), survey.diameter, survey.brightness)
    extents = measure_extents(labels, len(confidence))
    is_cut = border_distance(extents.boxes, field.shape) < np.floor(ring_width(extents.areas.astype(np.float32)))
    nuclei = field.holding(Objects.found(extents.boxes, confidence=confidence.astype(np.float32)))
    nuclei = replace(nuclei, class_names=("nucleus",), layers={"nucleus": LabelImage(labels)})
    return nuclei.with_centroids(extents.centroids).with_columns(on_border=is_cut)


def _by_detector(field: Field, model: Model, diameter: float, brightness: float) -> tuple[np.ndarray, np.ndarray]:
    """The label image, and each nucleus's confidence."""
    detector = load_detector(model)
    survey = field.surveyed
    noise = survey.noise[survey.nuclei]
    found = detector.find(
        corrected(field, survey.nuclei)[None],
        Levels((0.0,), (max(_SPAN * brightness, LEAST_SPAN * noise),), (noise,)),
        np.maximum(detector.thresholds(), LEAST_CONFIDENCE),
        scale=detector.spec.object_size / diameter,
    )
    labels = found.labels
    is_large = measure_extents(labels, len(found)).areas >= watershed.least_area(diameter)
    centres = box_centres(found.boxes).T
    is_expected = np.any([tile.owns(centres[0], centres[1], diameter / 2) for tile in occupied_tiles(field)], axis=0)
    rows = np.flatnonzero(is_large & is_expected)
    return renumbered(labels, rows, len(found)), found.confidence[rows]


def _by_threshold(field: Field, diameter: float, brightness: float) -> tuple[np.ndarray, np.ndarray]:
    """The label image, and each nucleus's confidence."""
    survey = field.surveyed
    labels = np.zeros(field.shape, np.int32)
    confidences = [np.empty(0)]
    for tile in occupied_tiles(field):
        image = corrected(field, survey.nuclei, tile.box)
        found, confidence = watershed.find_nuclei(image, diameter, brightness, survey.noise[survey.nuclei])
        extents = measure_extents(found, len(confidence))
        x, y = (box_centres(extents.boxes) + tile.box[:2]).T
        # Two tiles may outline a nucleus a little differently, so both claim those near their seam.
        taken = np.bincount(found[labels[tile.window] > 0], minlength=len(confidence) + 1)[1:]
        owned = tile.owns(x, y, diameter / 2) & (2 * taken < extents.areas)
        numbers = (sum(map(len, confidences)) + np.cumsum(owned)) * owned
        np.maximum(labels[tile.window], np.append(0, numbers).astype(np.int32).take(found), out=labels[tile.window])
        confidences.append(confidence[owned])
    return labels, np.concatenate(confidences)
