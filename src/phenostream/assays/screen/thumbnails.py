"""A small copy of a field for the report: its channels one under another in a grey JPEG.

Grey level g stands for `top × (g / 255)²` counts above the background, with a `top` for each channel. The square
root keeps dim cells, and the tops let the report put all wells on one scale.
"""

import cv2
import numpy as np

from phenostream.data.archive import as_array
from phenostream.data.field import Field
from phenostream.stages.tiling import illumination

MOST_CHANNELS = 6
_LONGEST_SIDE = 2048
_SMALL_SIDE = 768
"""A field is not shrunk below this, however large its nuclei."""
_NUCLEUS_PIXELS = 28


def shown_channels(count: int, nuclei: int) -> list[int]:
    """The indices of the channels in a thumbnail, in its order."""
    return [nuclei, *(index for index in range(count) if index != nuclei)][:MOST_CHANNELS]


def make_thumbnails(field: Field) -> tuple[np.ndarray, np.ndarray]:
    """The JPEG's bytes as an array, and the top of each of its channels in counts. The nuclei come first."""
    survey = field.surveyed
    height, width = field.shape
    side = max(height, width)
    scale_for_nuclei = _NUCLEUS_PIXELS / (survey.diameter or np.inf)
    wanted_scale = max(scale_for_nuclei, _SMALL_SIDE / side)
    scale = min(1, _LONGEST_SIDE / side, wanted_scale)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    step = max(1, int(0.5 / scale))

    planes = []
    tops = []
    for channel in shown_channels(len(field.channels), survey.nuclei):
        plane = cv2.resize(field.pixels[channel, ::step, ::step].astype(np.float32), size, interpolation=cv2.INTER_AREA)
        plane -= illumination.evaluate(survey.background[channel], plane.shape)
        bright = float(np.quantile(plane[::3, ::3], 0.998))
        top = 2 * max(bright, 10 * survey.noise[channel])
        np.maximum(plane, 0, out=plane)
        planes.append(cv2.convertScaleAbs(np.sqrt(plane), alpha=255 / top**0.5))
        tops.append(top)
    encoded = cv2.imencode(".jpg", np.concatenate(planes), [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return as_array(encoded.tobytes()), np.array(tops, np.float32)
