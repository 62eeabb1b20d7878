"""The detection stage: nuclei tile by tile, joined at the seams, with their features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phenostream.stages.features import measure_cells, ring_width
from phenostream.stages.tiling import TiledField

Segmenter = Callable[[np.ndarray, float, float, float], tuple[np.ndarray, np.ndarray]]
"""(corrected image, typical diameter, typical brightness, noise) to labels numbered from 1 without gaps, and
each object's confidence."""


@dataclass(frozen=True)
class Cells:
    """Row i describes the object whose label is i + 1."""

    labels: np.ndarray
    boxes: np.ndarray
    confidence: np.ndarray
    on_border: np.ndarray
    """Whether the border cuts the nucleus or its ring."""
    feature_names: tuple[str, ...]
    features: np.ndarray


def detect_cells(field: TiledField, segment: Segmenter) -> Cells:
    height, width = field.pixels.shape[1:]
    labels = np.zeros((height, width), np.int32)
    noise = dict(zip(field.channels, field.noise, strict=True))
    nuclei = field.channels[field.nuclei]
    boxes, confidence = [np.empty((0, 4), np.int32)], []
    tables: list[np.ndarray] = []
    for tile in field.tiles:
        assert field.diameter and field.brightness
        images = {name: field.corrected(tile, index) for index, name in enumerate(field.channels)}
        found, sure = segment(images[nuclei], field.diameter, field.brightness, noise[nuclei])
        if not found.any():
            continue
        box, features = measure_cells(found, images, noise)
        box += np.array(tile.box[:2] * 2, np.int32)
        owned = tile.owns((box[:, 0] + box[:, 2]) // 2, (box[:, 1] + box[:, 3]) // 2, field.diameter / 2)
        if tables:  # Two tiles may outline a nucleus a little differently, so both claim those near their seam.
            taken = np.bincount(found[labels[tile.window] > 0], minlength=len(box) + 1)[1:]
            owned &= 2 * taken < features["Nuclei_AreaShape_Area"]
        numbers = np.append(0, (sum(map(len, boxes)) + np.cumsum(owned)) * owned).astype(np.int32)
        np.maximum(labels[tile.window], numbers.take(found), out=labels[tile.window])
        boxes.append(box[owned])
        confidence.append(sure[owned].astype(np.float32))
        tables.append(np.array(list(features.values()), np.float32).T[owned])

    box = np.concatenate(boxes)
    if not tables:
        return Cells(labels, box, np.empty(0, np.float32), np.empty(0, bool), (), np.empty((0, 0), np.float32))
    names, table = tuple(features), np.concatenate(tables)
    area = table[:, names.index("Nuclei_AreaShape_Area")]
    margin = np.concatenate([box[:, :2], (width, height) - box[:, 2:]], axis=1).min(1)
    return Cells(labels, box, np.concatenate(confidence), margin < np.floor(ring_width(area)), names, table)
