"""Running a detector over labelled images."""

import numpy as np

from phenostream.files.annotations import Example
from phenostream.stages.detection.detector import Detector
from phenostream.stages.tiling.levels import measure_levels
from phenostream.training.evaluation.matching import Scene


def look_at(detector: Detector, example: Example, tile: int | None = None) -> Scene:
    """Find objects in a labelled image with no threshold on their confidence. `tile` is in pixels."""
    field = example.read()
    pixels = detector.spec.pixels_of(field)
    found = detector.find(
        pixels,
        measure_levels(pixels, detector.spec.is_colour),
        np.zeros(len(detector.spec.classes)),
        pixel_size_um=field.pixel_size_um,
        tile=tile,
    )
    return Scene(example.name, pixels.shape[1:], example.objects, example.ignored, found)
