"""Square crops around cells, and putting each in one pose."""

from functools import cache

import cv2
import numpy as np

from phenostream.data.masks import disc

_SMOOTHING = 0.7
"""Pixels. It hides how much an image was smoothed by being turned or resized."""


def cut_crops(pixels: np.ndarray, boxes: np.ndarray, side: int) -> np.ndarray:
    """(cell, channel, y, x) around the boxes' centres. Past its border the image is mirrored."""
    corners = np.rint((boxes[:, :2] + boxes[:, 2:] - side) / 2).astype(int)
    crops = np.empty((len(boxes), len(pixels), side, side), pixels.dtype)
    for crop, (x, y) in zip(crops, corners.tolist(), strict=True):
        part = pixels[:, max(y, 0) : y + side, max(x, 0) : x + side]
        if part.shape != crop.shape:
            lacking = [(max(-at, 0), side - n - max(-at, 0)) for at, n in zip((y, x), part.shape[1:], strict=True)]
            part = np.pad(part, [(0, 0), *lacking], "symmetric")
        crop[:] = part
    return crops


def whole_crop(pixels: np.ndarray) -> np.ndarray:
    """An image of one cell as (1, channel, y, x), made square."""
    lacking = [max(pixels.shape[1:]) - length for length in pixels.shape[1:]]
    return np.pad(pixels, [(0, 0), *((n // 2, n - n // 2) for n in lacking)], "edge")[None]


@cache
def _powers(size: int) -> np.ndarray:
    """(moment, pixel), fading outwards so that neighbours count for little."""
    x, y = (each.ravel() for each in np.meshgrid(*[np.linspace(-1, 1, size)] * 2))
    return np.array([x, y, x * x - y * y, 2 * x * y]) * np.exp(-3 * (x * x + y * y)) * disc(size).ravel()


def upright(crops: np.ndarray, size: int) -> np.ndarray:
    """Each cell with its long axis level and its weight to one corner, in its own channels' standard deviations.

    So neither turning, mirroring, gain nor offset changes what a network sees. The corners, which turning would
    change, are blank.
    """
    planes = np.empty((len(crops), crops.shape[1], size, size), np.float32)
    how = cv2.INTER_AREA if crops.shape[2] > size else cv2.INTER_LINEAR
    for source, plane in zip(
        crops.reshape(-1, *crops.shape[2:]).astype(np.float32), planes.reshape(-1, size, size), strict=True
    ):
        cv2.GaussianBlur(
            source if len(source) == size else cv2.resize(source, (size, size), interpolation=how),
            (5, 5),
            _SMOOTHING,
            plane,
        )
    flat, inside = planes.reshape(*planes.shape[:2], size**2), disc(size).ravel() / disc(size).sum()
    flat -= (flat @ inside)[..., None]
    flat /= np.sqrt(flat**2 @ inside + 1e-30)[..., None]
    rim = inside * (disc(size).ravel() < 1)
    x, y, stretch, shear = _powers(size) @ np.abs(flat - (flat @ rim / rim.sum())[..., None]).sum(1).T
    cos, sin = (turn(np.arctan2(shear, stretch) / 2) for turn in (np.cos, np.sin))
    axes = np.array(
        [[cos, sin] * np.where(cos * x + sin * y < 0, -1, 1), [-sin, cos] * np.where(cos * y - sin * x < 0, -1, 1)]
    )
    linear, middle = axes.transpose(2, 0, 1), (size - 1) / 2
    moves = np.concatenate([linear, middle - middle * linear.sum(2, keepdims=True)], axis=2)
    for cell, move in zip(planes, moves, strict=True):
        for plane in cell:
            plane[:] = cv2.warpAffine(plane, move, (size, size), borderMode=cv2.BORDER_REPLICATE)
    return np.multiply(planes, disc(size), out=planes)
