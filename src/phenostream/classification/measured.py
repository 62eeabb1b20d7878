"""The features that a screen would measure, for a crop of one cell."""

from functools import partial

import numpy as np

from phenostream.detection import detect_cells, learned
from phenostream.detection.detector import load_detector
from phenostream.errors import InputError
from phenostream.images.field import Field
from phenostream.models.bundle import built_in
from phenostream.novelty.space import average_directions
from phenostream.tiling import tile_field


def profile(names: tuple[str, ...], features: np.ndarray) -> tuple[list[str], np.ndarray]:
    """What an SVM takes: no feature depends on which way the cell points."""
    merged, values = average_directions(names, features)
    return list(merged), values.astype(np.float32)


def measure_crop(field: Field, nuclei: str | None) -> tuple[list[str], np.ndarray]:
    """One row, for the nucleus nearest the centre."""
    cells = detect_cells(tile_field(field, nuclei), partial(learned.find_nuclei, load_detector(built_in("nuclei"))))
    offsets = np.abs((cells.boxes[:, :2] + cells.boxes[:, 2:]) / 2 / field.shape[::-1] - 0.5).max(1)
    if not len(offsets) or offsets.min() > 0.25:
        raise InputError("no nucleus was found near its centre")
    return profile(cells.feature_names, cells.features[[offsets.argmin()]])
