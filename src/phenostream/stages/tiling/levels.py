"""An image as a network sees it: levels taken over the whole field, then any window at any scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from phenostream.data.boxes import Box
from phenostream.stages.tiling.quality import noise_level

LEAST_SPAN = 20
"""In noise levels, so that a blank field is not stretched until its noise looks like objects."""
_SAMPLED_PIXELS = 2**17


@dataclass(frozen=True)
class Levels:
    """Each channel's median, the span from its darkest to its brightest parts, and its noise, all in counts."""

    middle: tuple[float, ...]
    span: tuple[float, ...]
    noise: tuple[float, ...]

    @property
    def contrast(self) -> float:
        """The ratio of span to noise in the clearest channel."""
        return float(np.divide(self.span, self.noise).max())


def measure_levels(pixels: np.ndarray, colour: bool) -> Levels:
    """From a whole (channel, y, x) field. The channels of a `colour` picture share one span, which keeps their hues."""
    step = max(1, round((pixels[0].size / _SAMPLED_PIXELS) ** 0.5))
    noises = tuple(noise_level(plane) for plane in pixels)
    middles = []
    spans = []
    for plane, noise in zip(pixels, noises, strict=True):
        despeckled = cv2.medianBlur(plane[::step, ::step].astype(np.float32), 3)
        ordered = np.sort(despeckled, axis=None)
        ranks = (np.array([0.002, 0.5, 0.998, 1]) * (len(ordered) - 1)).astype(int)
        low, middle, high, brightest = ordered[ranks].tolist()
        middles.append(middle)
        # The brightest pixel counts for a field so sparse that its few objects lie beyond the quantile.
        spans.append(max(high - low, (brightest - middle) / 5, LEAST_SPAN * noise))
    if colour:
        spans = [max(spans)] * len(spans)
    return Levels(tuple(middles), tuple(spans), noises)


def network_input(pixels: np.ndarray, levels: Levels, scale: float, window: Box, with_brightness: bool) -> np.ndarray:
    """(plane, y, x) for `window` of the image enlarged by `scale`. Overlapping windows hold the same values.

    Each channel gives a plane relative to its own span. `with_brightness` adds one relative to its noise, which tells
    a field of dim objects from a field of bright ones. Neither depends on gain or offset.
    """
    x0, y0, x1, y1 = window
    channels, height, width = pixels.shape
    # The image is first binned by a whole factor, which avoids aliasing, and then interpolated by the rest.
    shrink = max(1, min(int(1 / scale + 0.25), height, width))
    zoom = scale * shrink
    left, right = _source_range(x0, x1, zoom, width // shrink)
    top, bottom = _source_range(y0, y1, zoom, height // shrink)
    shift_x = (x0 + 0.5) / zoom - 0.5 - left
    shift_y = (y0 + 0.5) / zoom - 0.5 - top
    to_source = np.array([[1 / zoom, 0, shift_x], [0, 1 / zoom, shift_y]])

    plane_count = 2 * channels if with_brightness else channels
    planes = np.empty((plane_count, y1 - y0, x1 - x0), np.float32)
    for channel, source in enumerate(pixels):
        part = source[top * shrink : bottom * shrink, left * shrink : right * shrink].astype(np.float32)
        part -= levels.middle[channel]
        if shrink > 1:
            part = cv2.resize(part, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        part = cv2.warpAffine(part, to_source, (x1 - x0, y1 - y0), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        planes[channel] = _compress(part / np.float32(levels.span[channel] / 4))
        if with_brightness:
            planes[channels + channel] = _compress(part / np.float32(10 * levels.noise[channel]))
    return planes


def _source_range(start: int, end: int, zoom: float, length: int) -> tuple[int, int]:
    """Along one axis, the source pixels that a window needs, with a margin for interpolation. Never empty."""
    source_end = min(int(end / zoom) + 3, length)
    source_start = max(0, int(start / zoom) - 2)
    return min(source_start, source_end - 1), source_end


def _compress(values: np.ndarray) -> np.ndarray:
    """Linear near zero and a square root beyond, so that dim objects show beside bright ones."""
    return np.clip(values / np.sqrt(1 + np.abs(values)), -6, 6)
