"""A survey of bright blobs at every scale, from which a field's object size and brightness follow."""

from itertools import pairwise

import cv2
import numpy as np

BLOB = np.dtype([(name, np.float32) for name in ("x", "y", "diameter", "contrast", "brightness")])
_STEP = 2**0.5
"""The ratio between one Gaussian's width and the next."""
_SIGMA = 1.1
_LARGEST_AT_FULL_SIZE = 2**16
"""Pixels. In a larger image the search starts at half the resolution."""
_PATCH = 8
_SIZE_BIN = 0.05
"""In octaves of diameter."""


def find_blobs(image: np.ndarray, noise: float) -> np.ndarray:
    """Peaks of a difference-of-Gaussians pyramid that stand clear of the noise, 5 pixels across and up.

    `image` is (y, x) float32 with its background at zero, and `noise` is its standard deviation. Returns `BLOB`
    records, with positions and diameters in pixels.
    """
    found = [np.empty(0, BLOB)]
    # The median removes hot pixels.
    level = cv2.medianBlur(image, 3)
    spacing = 1
    faintest = 0.0
    while min(level.shape) >= 8:
        if spacing > 1 or level.size <= _LARGEST_AT_FULL_SIZE:
            found.append(_octave(level, spacing, noise))
        level = cv2.pyrDown(level)
        spacing *= 2
        if spacing == 2:
            faintest = float(np.clip(12 * _mottle(level), 3 * noise, 30 * noise))
    blobs = np.concatenate(found)

    # In a field so crowded that no patch is quiet, light is still lopsided: noise would be as often dark as bright.
    sample = image[:: 1 + len(image) // 200, ::3]
    low, median, high = np.quantile(sample, [0.05, 0.5, 0.95])
    bright_tail = high - median
    dark_tail = median - low
    is_crowded = bright_tail > 3 * dark_tail and bright_tail > 8 * noise
    if is_crowded:
        faintest = min(faintest, bright_tail / 2)
    return blobs[blobs["brightness"] > faintest]


def _mottle(level: np.ndarray) -> float:
    """The spread within the quieter patches. Compression, denoising and readout stripes leave noise at this scale."""
    rows = level.shape[0] // _PATCH
    columns = level.shape[1] // _PATCH
    if rows * columns < 16:
        return 0.0
    patches = level[: rows * _PATCH, : columns * _PATCH].reshape(rows, _PATCH, columns, _PATCH)
    return float(np.quantile(patches.std(axis=(1, 3)), 0.2))


def _octave(level: np.ndarray, spacing: int, noise: float) -> np.ndarray:
    """The blobs in one level of the pyramid, whose pixels lie `spacing` apart in the image."""
    sigmas = _SIGMA * _STEP ** np.arange(-1, 4)
    smoothed = [cv2.GaussianBlur(level, (0, 0), sigma) for sigma in sigmas]
    bands = [finer - coarser for finer, coarser in pairwise(smoothed)]
    found = []
    for index in (1, 2):
        band = bands[index]
        y, x = np.nonzero((band >= cv2.dilate(band, None)) & (band > 0.45 * noise))
        finer = bands[index - 1][y, x]
        here = band[y, x]
        coarser = bands[index + 1][y, x]
        is_finest = index == 1 and spacing <= 2
        is_peak = (here >= coarser) & ((here > finer) | is_finest) & _is_round(band, y, x)
        # The top of a parabola through the three bands gives a size between theirs.
        curvature = np.maximum(2 * (2 * here - coarser - finer), 1e-6 * here)
        shift = np.clip((coarser - finer) / curvature, -0.5, 0.5)

        blobs = np.empty(np.count_nonzero(is_peak), BLOB)
        blobs["x"] = x[is_peak] * spacing
        blobs["y"] = y[is_peak] * spacing
        blobs["diameter"] = 3.4 * spacing * sigmas[index] * _STEP ** shift[is_peak]
        blobs["contrast"] = here[is_peak]
        blobs["brightness"] = np.maximum(smoothed[0][y, x], here)[is_peak]
        found.append(blobs)
    return np.concatenate(found)


def _is_round(band: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """False for peaks on a ridge, such as a fibre or the rim of something larger, by their Hessian (Lowe 2004)."""
    height, width = band.shape
    offsets = (-1, 0, 1)
    rows = np.clip(y[:, None] + offsets, 0, height - 1)
    columns = np.clip(x[:, None] + offsets, 0, width - 1)
    neighbourhoods = band[rows[:, :, None], columns[:, None, :]].astype(np.float64)
    first_difference = (-0.5, 0, 0.5)
    second_difference = (1, -2, 1)
    yy = neighbourhoods[:, :, 1] @ second_difference
    xx = neighbourhoods[:, 1, :] @ second_difference
    xy = neighbourhoods @ first_difference @ first_difference
    trace = yy + xx
    determinant = yy * xx - xy**2
    return trace**2 < 10 * determinant


def typical(blobs: np.ndarray) -> np.ndarray:
    """Of one or more blobs, those of the commonest size, which in a DNA channel are the nuclei."""
    contrast = blobs["contrast"]
    # The cap keeps a few very bright specks from outvoting the nuclei.
    specks = min(len(blobs) // 6, 50)
    cap = np.sort(contrast)[-1 - specks]
    weights = np.minimum(contrast, cap) ** 2 * blobs["diameter"] ** 0.5

    # The commonest size is the peak of a smoothed histogram.
    log_diameter = np.log2(blobs["diameter"])
    grid = np.arange(log_diameter.min(), log_diameter.max() + _SIZE_BIN, _SIZE_BIN)
    bins = np.rint((log_diameter - grid[0]) / _SIZE_BIN).astype(int)
    histogram = np.bincount(bins, weights, len(grid) + 1)[: len(grid)]
    smoothing = np.exp(-0.5 * ((grid[:, None] - grid) / 0.3) ** 2)
    mode = grid[np.argmax(smoothing @ histogram)]

    near_mode = np.abs(log_diameter - mode) < 0.6
    least_contrast = 0.2 * min(cap, contrast[near_mode].max())
    return blobs[near_mode & (contrast >= least_contrast)]
