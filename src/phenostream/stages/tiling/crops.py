"""Square crops around cells, and putting each in one pose."""

from functools import cache

import cv2
import numpy as np

from phenostream.data.masks import disc

_SMOOTHING = 0.7
"""Pixels. It hides how much an image was smoothed by being turned or resized."""


def cut_crops(pixels: np.ndarray, boxes: np.ndarray, side: int) -> np.ndarray:
    """(cell, channel, side, side) crops of (channel, y, x) `pixels`, which are mirrored past their border.

    Each crop is centred on one of the (cell, 4) `boxes`, given as x0, y0, x1, y1.
    """
    corners = np.rint((boxes[:, :2] + boxes[:, 2:] - side) / 2).astype(int)
    crops = np.empty((len(boxes), len(pixels), side, side), pixels.dtype)
    for crop, (x, y) in zip(crops, corners.tolist(), strict=True):
        part = pixels[:, max(y, 0) : y + side, max(x, 0) : x + side]
        if part.shape != crop.shape:
            _, height, width = part.shape
            above = max(-y, 0)
            left = max(-x, 0)
            part = np.pad(part, [(0, 0), (above, side - height - above), (left, side - width - left)], "symmetric")
        crop[:] = part
    return crops


def whole_crop(pixels: np.ndarray) -> np.ndarray:
    """A (channel, y, x) image of one cell as a (1, channel, side, side) crop, made square by repeating its edges."""
    side = max(pixels.shape[1:])
    padding = [(0, 0)]
    for length in pixels.shape[1:]:
        before = (side - length) // 2
        padding.append((before, side - length - before))
    return np.pad(pixels, padding, "edge")[None]


@cache
def _moment_weights(size: int) -> np.ndarray:
    """(moment, pixel) for the first and second moments, fading outwards so that neighbours count for little."""
    steps = np.linspace(-1, 1, size)
    x = np.tile(steps, size)
    y = np.repeat(steps, size)
    fading = np.exp(-3 * (x * x + y * y))
    return np.array([x, y, x * x - y * y, 2 * x * y]) * fading * disc(size).ravel()


def upright(crops: np.ndarray, size: int) -> np.ndarray:
    """Square (cell, channel, y, x) crops in a standard pose, as (cell, channel, size, size) float32.

    Each cell has its long axis level and its weight towards one corner, and each of its channels is in its own standard
    deviations. So neither turning, mirroring, gain nor offset changes what a network sees. The corners, which turning
    would change, are blank.
    """
    cells = _resized(crops, size)
    flat = cells.reshape(*cells.shape[:2], size**2)  # A view, so this standardises `cells`.
    inside = disc(size).ravel() / disc(size).sum()
    flat -= (flat @ inside)[..., None]
    flat /= np.sqrt(flat**2 @ inside + 1e-30)[..., None]

    # A pixel's mass is how far it is from the background, which is the level along the disc's rim.
    rim = inside * (disc(size).ravel() < 1)
    background = flat @ rim / rim.sum()
    mass = np.abs(flat - background[..., None]).sum(1)
    for cell, transform in zip(cells, _pose_transforms(mass, size), strict=True):
        for plane in cell:
            plane[:] = cv2.warpAffine(plane, transform, (size, size), borderMode=cv2.BORDER_REPLICATE)
    cells *= disc(size)
    return cells


def _resized(crops: np.ndarray, size: int) -> np.ndarray:
    """As float32, and slightly smoothed."""
    resized = np.empty((len(crops), crops.shape[1], size, size), np.float32)
    interpolation = cv2.INTER_AREA if crops.shape[2] > size else cv2.INTER_LINEAR
    sources = crops.reshape(-1, *crops.shape[2:]).astype(np.float32)
    for source, target in zip(sources, resized.reshape(-1, size, size), strict=True):
        if len(source) != size:
            source = cv2.resize(source, (size, size), interpolation=interpolation)
        cv2.GaussianBlur(source, (5, 5), _SMOOTHING, dst=target)
    return resized


def _pose_transforms(mass: np.ndarray, size: int) -> np.ndarray:
    """(cell, 2, 3) affine transforms that turn and mirror each crop about its centre, from its (cell, pixel) mass."""
    x, y, stretch, shear = _moment_weights(size) @ mass.T
    angle = np.arctan2(shear, stretch) / 2
    cos, sin = np.cos(angle), np.sin(angle)
    # Each axis points to the side on which the centre of mass lies.
    long_axis = np.array([cos, sin]) * np.where(cos * x + sin * y < 0, -1, 1)
    short_axis = np.array([-sin, cos]) * np.where(cos * y - sin * x < 0, -1, 1)
    linear = np.array([long_axis, short_axis]).transpose(2, 0, 1)
    centre = (size - 1) / 2
    translation = centre - centre * linear.sum(2, keepdims=True)
    return np.concatenate([linear, translation], axis=2)
