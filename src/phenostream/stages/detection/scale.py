"""Finding the scale at which an image's objects have the size that the network was trained on."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from phenostream.data.boxes import Box, box_area
from phenostream.stages.detection.view import GRID, TILE, View

LARGEST_SCALE = 6.0
_PROBE_SIDE = 640
_MOST_PROBE_STARTS = 8


@dataclass(frozen=True)
class Probe:
    """What the network saw in one window at one scale."""

    evidence: float
    """How much of the window is sure objects of about the trained size."""
    size: float
    """Their median size, as a multiple of the trained size."""


def probe(view: View, scale: float) -> Probe:
    """Of the image's busiest window."""
    window = _busiest_window(view, scale)
    groups = view.look(scale, window, keep=True)[1]
    sizes = np.sqrt(box_area(groups.boxes)) / view.spec.object_size
    weights = groups.confidence**6 * (groups.confidence > 0.3) * (sizes > 0.3) * (sizes < 3)
    if not weights.any():
        return Probe(0.0, 1.0)
    order = np.argsort(sizes)
    median = sizes[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]
    x0, y0, x1, y1 = window
    height, width = view.shape
    viewed_area = min(x1 - x0, width * scale) * min(y1 - y0, height * scale)
    return Probe(float(weights @ sizes**2) / viewed_area, float(median))


def estimate_scale(view: View, expected: float) -> float:
    """Of a few scales, take the one at which the network is surest of most, and correct it by what it found."""
    smaller = [scale for scale in (expected / 2.5, expected / 6) if min(view.shape_at(scale)) > GRID]
    probes = {scale: probe(view, scale) for scale in (expected, *smaller)}
    if probes[expected].size < 0.7 or not probes[expected].evidence:
        larger = min(2.5 * expected, LARGEST_SCALE)
        probes[larger] = probe(view, larger)
    scale = max(probes, key=lambda each: probes[each].evidence)
    size = probes[scale].size
    for _ in range(2):
        if 0.82 < size < 1.25 or scale == LARGEST_SCALE:
            break
        scale = min(scale / size, LARGEST_SCALE)
        size = probe(view, scale).size
    return scale


def _busiest_window(view: View, scale: float) -> Box:
    """All of an image that fits one tile, so that the probe's work is used again."""
    height, width = view.shape_at(scale)
    if max(width, height) <= TILE:
        return 0, 0, width, height

    def detail(corner: tuple[int, int]) -> float:
        left, top, side = (int(value / scale) for value in (*corner, _PROBE_SIDE))
        step = 1 + side // 64
        sample = view.pixels[:, top : top + side : step, left : left + side : step]
        return float(sample.std((1, 2)).sum())

    def starts(length: int) -> list[int]:
        count = min(_MOST_PROBE_STARTS, -(-length // _PROBE_SIDE))
        return list(np.linspace(0, max(0, length - _PROBE_SIDE), count).astype(int).tolist())

    x, y = max(product(starts(width), starts(height)), key=detail)
    return x, y, min(x + _PROBE_SIDE, width), min(y + _PROBE_SIDE, height)
