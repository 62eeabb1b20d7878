"""Pictures of a movie: its cells outlined by their state, and their tracks. All are (y, x, blue-green-red)."""

import io
from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from phenostream.report import overlays

STATES = {"not spreading": "#00b4f0", "spreading": "#ff9500", "not judged": "#e0409a"}
_PALETTE = np.array([list(bytes.fromhex(code[1:]))[::-1] for code in STATES.values()], np.uint8)
_TRACK_COLOURS = 12
_FRACTION_BITS = 4


def state_numbers(spreading: pd.Series) -> np.ndarray:
    """Each cell's index in `STATES`."""
    return np.asarray(spreading.astype(float).fillna(2).astype(int))


def outlined(jpeg: np.ndarray, labels: np.ndarray, states: np.ndarray) -> np.ndarray:
    """A frame's preview with its full-size `labels` outlined. `states` gives each label's index in `STATES`."""
    picture = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(picture.shape, labels.shape, strict=False)
    )
    small = labels.take(rows, 0).take(columns, 1).astype(np.float32)
    around = cv2.dilate(small, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    is_outline = around != small
    picture[is_outline] = _PALETTE[states[around[is_outline].astype(int)]]
    return np.asarray(picture)


def animated(pictures: Sequence[np.ndarray]) -> bytes:
    """A WebP file."""
    height, width = pictures[0].shape[:2]
    frames = [Image.fromarray(each[..., ::-1]).resize((width, height)) for each in pictures]
    file = io.BytesIO()
    frames[0].save(file, "WEBP", save_all=True, append_images=frames[1:], duration=140, quality=65, method=0)
    return file.getvalue()


def with_tracks(picture: np.ndarray, cells: pd.DataFrame, frame_width: int) -> bytes:
    """A JPEG of the dimmed picture under every track. `cells` is in order of track and frame."""
    dimmed = picture // 2
    scale = picture.shape[1] / frame_width
    points = np.rint(cells[["x", "y"]].to_numpy() * scale * 2**_FRACTION_BITS).astype(np.int32)
    tracks = np.split(points, np.flatnonzero(np.diff(cells["track"])) + 1)
    for index, code in enumerate(overlays.colours(_TRACK_COLOURS)):
        lines = [each for each in tracks[index::_TRACK_COLOURS] if len(each) > 1]
        cv2.polylines(dimmed, lines, False, tuple(bytes.fromhex(code[1:]))[::-1], 1, cv2.LINE_AA, _FRACTION_BITS)
    return overlays.jpeg(dimmed)
