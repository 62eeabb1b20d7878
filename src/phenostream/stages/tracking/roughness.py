"""How rough each cell looks in DIC or phase contrast: percentiles of its gradient."""

import cv2
import numpy as np

from phenostream.data.masks import Mask

PERCENTILES = np.arange(10, 81, 10)


def roughness(plane: np.ndarray, masks: list[Mask], width: float) -> np.ndarray:
    """(cell, percentile) in counts, with each cell's greatest gradient as one more column. `width` is a cell's."""
    if not masks:
        return np.empty((0, len(PERCENTILES) + 1), np.float32)
    low, high = (float(each) for each in cv2.minMaxLoc(cv2.blur(plane[::2, ::2].astype(np.float32), (2, 2)))[:2])
    # Top-hats add up to the range again on each side. The paper's steps work on 8 bits; the result is scaled back.
    gain = 255 / max(2 * (high - low), 1e-30)
    grey = cv2.addWeighted(plane, gain, plane, 0, 64 - low * gain, dtype=cv2.CV_8U)
    square = np.ones((2 * max(1, round(width / 16)) + 1,) * 2, np.uint8)
    bright, dark = (cv2.morphologyEx(grey, how, square) for how in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
    even = np.pad(cv2.createCLAHE(2.0, (8, 8)).apply(cv2.subtract(cv2.add(grey, bright), dark)), 1, "edge")
    rows = []
    for mask in masks:
        x0, y0, x1, y1 = mask.box
        slopes = (each[1:-1, 1:-1][mask.pixels] for each in cv2.spatialGradient(even[y0 : y1 + 2, x0 : x1 + 2]))
        inside = np.sort(np.hypot(*slopes))
        rows.append(inside[np.append(PERCENTILES, 100) * (len(inside) - 1) // 100])
    return np.array(rows, np.float32) / np.float32(gain)
