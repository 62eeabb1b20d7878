"""A survey of bright blobs at every scale, from which a field's object size and brightness follow."""

import cv2
import numpy as np

BLOB = np.dtype([(name, np.float32) for name in ("x", "y", "diameter", "contrast", "brightness")])
_STEP = 2**0.5
_SIGMA = 1.1


def find_blobs(image: np.ndarray, noise: float) -> np.ndarray:
    """Peaks of a difference-of-Gaussians pyramid that stand clear of the noise, 5 pixels across and up.

    `image` is float32 with its background at zero.
    """
    found = [np.empty(0, BLOB)]
    # The median removes hot pixels.
    level = cv2.medianBlur(image, 3)
    spacing = 1
    while min(level.shape) >= 8:
        if spacing > 1 or level.size <= 2**16:
            found.append(_octave(level, spacing, noise))
        level = cv2.pyrDown(level)
        spacing *= 2
    return np.concatenate(found)


def _octave(level: np.ndarray, spacing: int, noise: float) -> np.ndarray:
    sigmas = _SIGMA * _STEP ** np.arange(-1, 4)
    smooth = [cv2.GaussianBlur(level, (0, 0), sigma) for sigma in sigmas]
    bands = [smooth[i] - smooth[i + 1] for i in range(4)]
    found = []
    for i in (1, 2):
        band = bands[i]
        y, x = np.nonzero((band >= cv2.dilate(band, None)) & (band > 0.45 * noise))
        below, here, above = (b[y, x] for b in bands[i - 1 : i + 2])
        finest = i == 1 and spacing <= 2
        peak = (here >= above) & ((here > below) | finest)
        blobs = np.empty(np.count_nonzero(peak), BLOB)
        blobs["x"], blobs["y"] = x[peak] * spacing, y[peak] * spacing
        shift = np.clip((above - below) / np.maximum(2 * (2 * here - above - below), 1e-6 * here), -0.5, 0.5)
        blobs["diameter"] = 3.4 * spacing * sigmas[i] * _STEP ** shift[peak]
        blobs["contrast"] = here[peak]
        blobs["brightness"] = np.maximum(smooth[0][y, x], here)[peak]
        found.append(blobs)
    return np.concatenate(found)


def typical(blobs: np.ndarray) -> np.ndarray:
    """The blobs of the commonest size, which in a DNA channel are the nuclei."""
    contrast = blobs["contrast"]
    # The cap keeps a few very bright specks from outvoting the nuclei.
    cap = np.sort(contrast)[-1 - min(len(blobs) // 20, 10)]
    weight = np.minimum(contrast, cap) ** 2 * blobs["diameter"] ** 0.5
    octave = np.log2(blobs["diameter"])
    grid = np.arange(octave.min(), octave.max() + 0.05, 0.05)
    votes = np.bincount(np.rint((octave - grid[0]) / 0.05).astype(int), weight, len(grid) + 1)[: len(grid)]
    mode = grid[np.argmax(np.exp(-0.5 * ((grid[:, None] - grid) / 0.3) ** 2) @ votes)]
    near = np.abs(octave - mode) < 0.6
    return blobs[near & (contrast >= 0.2 * min(cap, contrast[near].max()))]
