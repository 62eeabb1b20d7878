"""Taking the outlines' jitter out of the cells' positions, where it would pass for speed."""

from collections.abc import Callable

import cv2
import numpy as np
import pandas as pd

_JITTER = 0.12
"""Of a cell's width. A step that differs by more from the picture's movement is a change of shape, and is kept."""
_FLOW_WEIGHT = 0.8
"""How far a position is moved from the outline's centre towards where the optical flow puts it."""


def steadied(cells: pd.DataFrame, picture: Callable[[int], tuple[np.ndarray, float]]) -> np.ndarray:
    """(cell, 2) positions as x and y in pixels, each between the outline's centre and what optical flow predicts.

    `cells` is in order of track and frame. `picture` gives a frame as a small grey image, with its scale.
    """
    centres = cells[["x", "y"]].to_numpy()
    frames = cells["frame"].to_numpy()
    widths = np.sqrt(cells["pixels"].to_numpy())
    continues_track = (cells["track"].diff() == 0).to_numpy()
    positions = centres.copy()
    previous_image = np.empty(0)
    previous_frame = -1
    for frame, rows in sorted(cells.groupby("frame").indices.items()):
        image, scale = picture(int(frame))
        rows = rows[continues_track[rows] & (frames[rows - 1] == previous_frame)]
        if len(rows) and image.shape == previous_image.shape:
            starts = (scale * centres[rows - 1] - 0.5).astype(np.float32)
            guesses = (scale * centres[rows] - 0.5).astype(np.float32)
            side = int(np.clip(scale * np.median(widths[rows]), 9, 31))
            ends, found, _ = cv2.calcOpticalFlowPyrLK(
                previous_image,
                image,
                starts,
                guesses,
                winSize=(side, side),
                maxLevel=0,
                flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            )
            predicted = positions[rows - 1] + (ends - starts) / scale
            gaps = predicted - centres[rows]
            is_jitter = found.ravel().astype(bool) & (np.hypot(*gaps.T) < _JITTER * widths[rows])
            positions[rows[is_jitter]] += _FLOW_WEIGHT * gaps[is_jitter]
        previous_image = image
        previous_frame = frame
    return positions
