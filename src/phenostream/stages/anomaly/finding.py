"""Where a field's cells are."""

import numpy as np

from phenostream.data.channels import nuclei_channel
from phenostream.data.field import Field
from phenostream.data.objects import Objects
from phenostream.models.bundle import Model
from phenostream.stages.detection.detector import load_detector
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import measure_levels

LARGEST_CELL = 400
"""Pixels. A larger image is taken for a field, and not for one cell."""


def detector_pixels(field: Field, spec: DetectorSpec, nuclei: str | None) -> np.ndarray:
    """A detector that takes a single channel looks at `nuclei`, if that is given."""
    if len(spec.channels) == 1 < len(field.channels):
        if nuclei:
            return spec.pixels_in(field, nuclei_channel(field.channels, nuclei))
        if spec.classes == ["nucleus"] and field.places_of(spec.channels) is None:
            return spec.pixels_in(field, nuclei_channel(field.channels, None))
    return spec.pixels_of(field)


def find_cells(field: Field, model: Model, nuclei: str | None) -> tuple[Objects, list[str]]:
    """With the detector's classes."""
    detector = load_detector(model)
    spec = detector.spec
    pixels = detector_pixels(field, spec, nuclei)
    levels = measure_levels(pixels, spec.is_colour)
    found = detector.find(pixels, levels, detector.thresholds(), pixel_size_um=field.pixel_size_um, masks=False)
    return found[np.isin(found.classes, [spec.classes.index(name) for name in spec.cells])], spec.classes
