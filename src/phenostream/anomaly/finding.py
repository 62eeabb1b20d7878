"""Where a field's cells are."""

import numpy as np

from phenostream.detection.detector import load_detector
from phenostream.detection.objects import Objects
from phenostream.images.field import Field, nuclei_channel
from phenostream.models.bundle import Model
from phenostream.tiling.levels import measure_levels

LARGEST_CELL = 400
"""Pixels. A larger image is taken for a field, and not for one cell."""


def find_cells(field: Field, model: Model, nuclei: str | None) -> tuple[Objects, list[str]]:
    """With the detector's classes. One that takes a single channel looks at `nuclei`, if that is given."""
    detector = load_detector(model)
    spec = detector.spec
    named = len(spec.channels) == 1 < len(field.channels) and (nuclei or spec.classes == ["nucleus"])
    pixels = field.pixels[[nuclei_channel(field.channels, nuclei)]] if named else spec.pixels_of(field)
    levels = measure_levels(pixels, spec.is_colour)
    found = detector.find(pixels, levels, detector.thresholds(), pixel_size_um=field.pixel_size_um, masks=False)
    return found[np.isin(found.classes, [spec.classes.index(name) for name in spec.cells])], spec.classes
