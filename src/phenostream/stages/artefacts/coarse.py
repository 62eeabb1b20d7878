"""The small copy of a field on which artefacts are drawn. A typical nucleus has the same size in every one."""

from functools import cache

import cv2
import numpy as np

from phenostream.data.field import Field
from phenostream.stages.tiling import illumination

NUCLEUS = 6
"""A typical nucleus's diameter, in coarse pixels."""
_LONGEST_SIDE = 4096


def coarse_size(field: Field) -> tuple[int, int]:
    """(width, height)."""
    height, width = field.shape
    scale = min(NUCLEUS / (field.surveyed.diameter or np.inf), _LONGEST_SIDE / max(height, width))
    return max(1, round(width * scale)), max(1, round(height * scale))


def coarse_image(field: Field, channel: int) -> np.ndarray:
    """One channel as float32 (y, x), in counts above the background."""
    size = coarse_size(field)
    step = max(1, field.pixels.shape[2] // (4 * size[0]))
    plane = field.pixels[channel, ::step, ::step].astype(np.float32)
    image = cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
    return image - illumination.evaluate(field.surveyed.background[channel], image.shape)


@cache
def disc(diameters: float) -> np.ndarray:
    """A structuring element that is this many nuclei wide."""
    side = round(diameters * NUCLEUS) | 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
