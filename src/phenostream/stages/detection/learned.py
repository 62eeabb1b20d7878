"""A trained detector as the segmenter of a screen."""

import numpy as np

from phenostream.data.objects import without_scraps
from phenostream.stages.detection.detector import Detector
from phenostream.stages.tiling.levels import LEAST_SPAN, Levels

LEAST_CONFIDENCE = 0.5
"""Above a counting threshold: a speck among the controls does a screen more harm than a missed nucleus."""
_SPAN = 1.6
"""A field's span of levels, in typical nuclei's brightnesses."""


def find_nuclei(
    detector: Detector, image: np.ndarray, diameter: float, brightness: float, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The tiling stage has already found the scale and the levels, in a way that debris does not upset."""
    levels = Levels((0.0,), (max(_SPAN * brightness, LEAST_SPAN * noise),), (noise,))
    thresholds = np.maximum(detector.thresholds(), LEAST_CONFIDENCE)
    found = detector.find(image[None], levels, thresholds, scale=detector.spec.object_size / diameter)
    labels, kept = without_scraps(found.label_image(*image.shape), max(6, 0.08 * diameter**2))
    return labels, found.confidence[kept]
