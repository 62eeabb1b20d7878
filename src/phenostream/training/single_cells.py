"""The features that a screen would measure, for a crop of one cell."""

import numpy as np

from phenostream import stages
from phenostream.data.boxes import box_centres
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.stages.classification.measured import profile


def measure_crop(field: Field, nuclei: str | None) -> tuple[list[str], np.ndarray]:
    """The features' names, and (1, feature) for the nucleus nearest the centre."""
    field = stages.survey_field(field, nuclei)
    cells = stages.measure_features(stages.find_nuclei(field), field)
    offsets = np.abs(box_centres(cells.boxes) / field.shape[::-1] - 0.5).max(1)
    if not len(offsets) or offsets.min() > 0.25:
        raise InputError("no nucleus was found near its centre")
    return profile(cells.feature_names, cells.features[[offsets.argmin()]])
