"""Simulated faults and phenotypes, laid over a field for the tests and benchmarks.

Pixels are (channel, y, x). Lengths are in pixels.
"""

import cv2
import numpy as np


def _floor(pixels):
    return np.quantile(pixels, 0.02, axis=(1, 2), keepdims=True)


def _soft(mask, sigma):
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), sigma)


def _disc(pixels, radius, centre):
    y, x = np.indices(pixels.shape[1:])
    return np.hypot(y - centre[0] * y.shape[0], x - centre[1] * y.shape[1]) - radius


def brightened(pixels, *gains):
    """The light above the background, times a gain for each channel or one for all."""
    return _floor(pixels) + (pixels - _floor(pixels)) * np.reshape(gains, (-1, 1, 1))


def blurred(pixels, sigma):
    return np.stack([_soft(plane, sigma) for plane in pixels])


def resized(pixels, area):
    """Everything has `area` times its area. The field keeps its size, and is mirrored where it falls short."""
    zoom = area**0.5
    move = np.array([[zoom, 0, 0], [0, zoom, 0]])
    size = pixels.shape[:0:-1]
    return np.stack([cv2.warpAffine(np.float32(plane), move, size, borderMode=cv2.BORDER_REFLECT) for plane in pixels])


def spliced(pixels, other, share):
    """The top `share` of the field comes from `other`."""
    rows = round(share * pixels.shape[1])
    return np.concatenate([other[:, :rows], pixels[:, rows:]], axis=1)


def cleared(pixels, share_left, noise):
    """Only a patch of cells is left."""
    radius = (share_left * pixels[0].size / np.pi) ** 0.5
    kept = _soft(_disc(pixels, radius, (0.5, 0.5)) < 0, 3)
    empty = _floor(pixels) + np.random.default_rng(0).normal(noise, noise, pixels.shape)
    return kept * pixels + (1 - kept) * empty


def in_the_dark(pixels, share, offset, noise):
    """An opaque disc from one corner hides `share` of the field. Under it the camera gives only its `offset`."""
    distance = _disc(pixels, 0, (0, 0))
    hidden = _soft(distance < np.quantile(distance, share), 3)
    return (1 - hidden) * pixels + hidden * np.random.default_rng(0).normal(offset, noise, pixels.shape)


def with_fibre(pixels, brightness, width=8, glow=0.3, seed=0):
    """A wavy thread across the field. `brightness` is in counts: one number, or one for each channel."""
    rng = np.random.default_rng(seed)
    height, length = pixels.shape[1:]
    along = np.linspace(0.1, 0.9, 200)
    across = rng.uniform(0.35, 0.65) + rng.uniform(-0.4, 0.4) * (along - 0.5)
    across += rng.uniform(0.03, 0.12) * np.sin(rng.uniform(4, 9) * along + rng.uniform(0, 6))
    points = np.column_stack([along * length, across * height]).astype(np.int32)
    thread = cv2.polylines(np.zeros((height, length), np.uint8), [points], False, 1, width)
    return pixels + np.reshape(brightness, (-1, 1, 1)) * (_soft(thread, 1.2) + glow * _soft(thread, 20))


def with_bubble(pixels, radius, dimming=0.3, blur=2.0, rim=0.0, glow=0.0, centre=(0.45, 0.55)):
    """Under it the cells are dimmed and blurred. `rim` and `glow` are counts added at its edge and inside it."""
    outside = _disc(pixels, radius, centre)
    inside = _soft(outside < 0, 2)
    seen_through = brightened(blurred(pixels, blur) if blur else pixels, dimming) + glow
    return inside * seen_through + (1 - inside) * pixels + rim * _soft(np.abs(outside) < 3, 1.2)
