"""An image as a network sees it: levels taken over the whole field, then any window at any scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from phenostream.stages.tiling.quality import noise_level
from phenostream.stages.tiling.tiles import Box

LEAST_SPAN = 20
"""In noise levels, so that a blank field is not stretched until its noise looks like objects."""


@dataclass(frozen=True)
class Levels:
    """For each channel, in counts."""

    middle: tuple[float, ...]
    span: tuple[float, ...]
    noise: tuple[float, ...]

    @property
    def contrast(self) -> float:
        """Of the clearest channel."""
        return float(np.divide(self.span, self.noise).max())


def measure_levels(pixels: np.ndarray, colour: bool) -> Levels:
    """The channels of a `colour` picture share one span, which keeps their hues."""
    step = max(1, round((pixels[0].size / 2**17) ** 0.5))
    middles, spans, noises = [], [], tuple(map(noise_level, pixels))
    for plane, noise in zip(pixels, noises, strict=True):
        sample = np.sort(cv2.medianBlur(plane[::step, ::step].astype(np.float32), 3), axis=None)
        low, middle, high, top = sample[(np.array([0.002, 0.5, 0.998, 1]) * (len(sample) - 1)).astype(int)].tolist()
        middles.append(middle)
        # The top counts for a field so sparse that its few objects lie beyond the quantile.
        spans.append(max(high - low, (top - middle) / 5, LEAST_SPAN * noise))
    return Levels(tuple(middles), (max(spans),) * len(spans) if colour else tuple(spans), noises)


def network_input(pixels: np.ndarray, levels: Levels, scale: float, window: Box, with_brightness: bool) -> np.ndarray:
    """(plane, y, x) for `window` of the image enlarged by `scale`. Overlapping windows hold the same values.

    Each channel gives a plane relative to its own span. `with_brightness` adds one relative to its noise, which tells
    a field of dim objects from a field of bright ones. Neither depends on gain or offset.
    """
    x0, y0, x1, y1 = window
    shrink = max(1, min(int(1 / scale + 0.25), *pixels.shape[1:]))
    zoom = scale * shrink
    left, top = (max(0, int(start / zoom) - 2) for start in (x0, y0))
    right, bottom = (
        min(int(end / zoom) + 3, n // shrink) for end, n in zip((x1, y1), pixels.shape[:0:-1], strict=True)
    )
    left, top = min(left, right - 1), min(top, bottom - 1)
    move = np.array([[1 / zoom, 0, (x0 + 0.5) / zoom - 0.5 - left], [0, 1 / zoom, (y0 + 0.5) / zoom - 0.5 - top]])
    planes = np.empty((len(pixels) * (1 + with_brightness), y1 - y0, x1 - x0), np.float32)
    for channel, source in enumerate(pixels):
        part = source[top * shrink : bottom * shrink, left * shrink : right * shrink].astype(np.float32)
        part -= levels.middle[channel]
        if shrink > 1:
            part = cv2.resize(part, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        part = cv2.warpAffine(part, move, (x1 - x0, y1 - y0), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        planes[channel] = _compress(part / np.float32(levels.span[channel] / 4))
        if with_brightness:
            planes[len(pixels) + channel] = _compress(part / np.float32(10 * levels.noise[channel]))
    return planes


def _compress(values: np.ndarray) -> np.ndarray:
    """Linear near zero and a square root beyond, so that dim objects show beside bright ones."""
    return np.clip(values / np.sqrt(1 + np.abs(values)), -6, 6)
