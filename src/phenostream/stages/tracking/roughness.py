"""How rough each cell looks in DIC or phase contrast: percentiles of its gradient."""

import cv2
import numpy as np

from phenostream.data.masks import Mask

PERCENTILES = np.arange(10, 81, 10)


def roughness(plane: np.ndarray, masks: list[Mask], width: float) -> np.ndarray:
    """(cell, percentile) of the gradient's magnitude in counts, with each cell's greatest as one more column.

    `plane` is (y, x), and `width` is a typical cell's, in pixels.
    """
    if not masks:
        return np.empty((0, len(PERCENTILES) + 1), np.float32)
    # The paper's steps work on 8 bits, so the result is scaled back at the end.
    grey, gain = _to_8_bits(plane)
    enhanced = np.pad(_enhance_contrast(grey, width), 1, "edge")
    percentiles = np.append(PERCENTILES, 100)
    rows = []
    for mask in masks:
        x0, y0, x1, y1 = mask.box
        dx, dy = cv2.spatialGradient(enhanced[y0 : y1 + 2, x0 : x1 + 2])
        magnitudes = np.sort(np.hypot(dx[1:-1, 1:-1][mask.pixels], dy[1:-1, 1:-1][mask.pixels]))
        ranks = percentiles * (len(magnitudes) - 1) // 100
        rows.append(magnitudes[ranks])
    return np.array(rows, np.float32) / np.float32(gain)


def _to_8_bits(plane: np.ndarray) -> tuple[np.ndarray, float]:
    """The plane in the middle half of the grey levels, which leaves room for the top-hats, and the gain applied."""
    smoothed = cv2.blur(plane[::2, ::2].astype(np.float32), (2, 2))
    low, high, _, _ = cv2.minMaxLoc(smoothed)
    gain = 255 / max(2 * (high - low), 1e-30)
    return cv2.addWeighted(plane, gain, plane, 0, 64 - low * gain, dtype=cv2.CV_8U), gain


def _enhance_contrast(grey: np.ndarray, cell_width: float) -> np.ndarray:
    """Strengthens small bright and dark details with top-hat filters, then equalises the histogram locally."""
    side = 2 * max(1, round(cell_width / 16)) + 1
    square = np.ones((side, side), np.uint8)
    bright = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, square)
    dark = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, square)
    sharpened = cv2.subtract(cv2.add(grey, bright), dark)
    return cv2.createCLAHE(clipLimit=2.0, tileGridSize=(8, 8)).apply(sharpened)
