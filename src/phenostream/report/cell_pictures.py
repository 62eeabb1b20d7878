"""Pictures of upright crops, which are in standard deviations."""

import cv2
import numpy as np

from phenostream.data.masks import disc

SIDE = 96
_TINTS = np.array([(0.1, 1, 0.1), (0.85, 0.1, 0.85), (0, 0.5, 1), (1, 0.6, 0), (0, 0, 1), (0, 1, 1)], np.float32)
"""Blue, green and red for each of several channels."""


def _enlarged(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture.astype(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def picture(crop: np.ndarray) -> np.ndarray:
    """A (channel, y, x) crop as 8-bit (`SIDE`, `SIDE`, blue-green-red), from −1.6 to 3 standard deviations.

    One channel is shown grey, three as red, green and blue, and any other number in tints.
    """
    tints: np.ndarray
    if len(crop) == 1:
        tints = np.ones((1, 3))
    elif len(crop) == 3:
        tints = np.eye(3)[::-1]
    else:
        tints = _TINTS[: len(crop)]
    brightness = ((crop[: len(_TINTS)] + 1.6) / 4.6).clip(0, 1) * disc(crop.shape[1])
    coloured = 255 * np.moveaxis(brightness, 0, -1) @ tints
    return _enlarged(coloured.clip(0, 255))


def difference(crop: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A heat map, the size of a `picture`, of where two crops differ. It is brightest from 2 standard deviations."""
    gap = cv2.GaussianBlur(np.abs(crop - other).mean(0), (0, 0), crop.shape[1] / 40)
    return cv2.applyColorMap(_enlarged((128 * gap).clip(0, 255)), cv2.COLORMAP_INFERNO)


def sheet(crops: np.ndarray, columns: int) -> np.ndarray:
    """The pictures of (cell, channel, y, x) crops in a grid. They must fill its rows."""
    rows = []
    for row in crops.reshape(-1, columns, *crops.shape[1:]):
        rows.append(np.hstack([picture(crop) for crop in row]))
    return np.vstack(rows)
