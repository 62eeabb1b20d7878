"""Taking the outlines' jitter out of the cells' positions, where it would pass for speed."""

from collections.abc import Callable

import cv2
import numpy as np
import pandas as pd

_JITTER = 0.12
"""Of a cell's width. A step that differs by more from the picture's movement is a change of shape, and is kept."""
_MEMORY = 0.8


def steadied(cells: pd.DataFrame, picture: Callable[[int], tuple[np.ndarray, float]]) -> np.ndarray:
    """(cell, 2). Each position lies between the outline's centre and where the cell's texture has moved the last one.

    `cells` is in order of track and frame. `picture` gives a frame as a small grey image, with its scale.
    """
    centres, frame = cells[["x", "y"]].to_numpy(), cells["frame"].to_numpy()
    places, widths = centres.copy(), np.sqrt(cells["pixels"].to_numpy())
    follows, before, last = (cells["track"].diff() == 0).to_numpy(), np.empty(0), -1
    for number, rows in sorted(cells.groupby("frame").indices.items()):
        image, scale = picture(int(number))
        rows = rows[follows[rows] & (frame[rows - 1] == last)]
        if len(rows) and image.shape == before.shape:
            starts, ends = ((scale * centres[each] - 0.5).astype(np.float32) for each in (rows - 1, rows))
            window = (int(np.clip(scale * np.median(widths[rows]), 9, 31)),) * 2
            moved, found, _ = cv2.calcOpticalFlowPyrLK(
                before, image, starts, ends, winSize=window, maxLevel=0, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
            )
            gaps = places[rows - 1] + (moved - starts) / scale - centres[rows]
            agreed = found.ravel().astype(bool) & (np.hypot(*gaps.T) < _JITTER * widths[rows])
            places[rows[agreed]] += _MEMORY * gaps[agreed]
        before, last = image, number
    return places
