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
    """(y, x, blue-green-red)."""
    levels = np.moveaxis(((crop[: len(_TINTS)] + 1.6) / 4.6).clip(0, 1) * disc(crop.shape[1]), 0, -1)
    tints = np.ones((1, 3)) if len(crop) == 1 else np.eye(3)[::-1] if len(crop) == 3 else _TINTS[: len(crop)]
    return _enlarged((255 * levels @ tints).clip(0, 255))


def difference(crop: np.ndarray, other: np.ndarray) -> np.ndarray:
    gap = cv2.GaussianBlur(np.abs(crop - other).mean(0), (0, 0), crop.shape[1] / 40)
    return cv2.applyColorMap(_enlarged((128 * gap).clip(0, 255)), cv2.COLORMAP_INFERNO)


def sheet(crops: np.ndarray, columns: int) -> np.ndarray:
    return np.vstack([np.hstack(list(map(picture, row))) for row in crops.reshape(-1, columns, *crops.shape[1:])])
