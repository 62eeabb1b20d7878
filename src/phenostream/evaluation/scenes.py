"""Running a detector over labelled images."""

import numpy as np

from phenostream.annotations import Example
from phenostream.detection.detector import Detector
from phenostream.evaluation.matching import Scene
from phenostream.tiling.levels import measure_levels


def look_at(detector: Detector, example: Example, tile: int | None = None) -> Scene:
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
