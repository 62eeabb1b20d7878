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
    spacing, faintest = 1, 0.0
    while min(level.shape) >= 8:
        if spacing > 1 or level.size <= 2**16:
            found.append(_octave(level, spacing, noise))
        level = cv2.pyrDown(level)
        spacing *= 2
        if spacing == 2:
            faintest = float(np.clip(12 * _mottle(level), 3 * noise, 30 * noise))
    blobs = np.concatenate(found)
    # In a field so crowded that no patch is quiet, light is still lopsided: noise would be as often dark as bright.
    sample = image[:: 1 + len(image) // 200, ::3]
    low, middle, high = np.quantile(sample, [0.05, 0.5, 0.95])
    crowded = high - middle > 3 * (middle - low) and high - middle > 8 * noise
    return blobs[blobs["brightness"] > (min(faintest, (high - middle) / 2) if crowded else faintest)]


def _mottle(level: np.ndarray) -> float:
    """The spread within the quieter patches. Compression, denoising and readout stripes leave noise at this scale."""
    rows, columns = (length // 8 for length in level.shape)
    if rows * columns < 16:
        return 0.0
    patches = level[: rows * 8, : columns * 8].reshape(rows, 8, columns, 8)
    return float(np.quantile(patches.std(axis=(1, 3)), 0.2))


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
        peak = (here >= above) & ((here > below) | finest) & _is_round(band, y, x)
        blobs = np.empty(np.count_nonzero(peak), BLOB)
        blobs["x"], blobs["y"] = x[peak] * spacing, y[peak] * spacing
        shift = np.clip((above - below) / np.maximum(2 * (2 * here - above - below), 1e-6 * here), -0.5, 0.5)
        blobs["diameter"] = 3.4 * spacing * sigmas[i] * _STEP ** shift[peak]
        blobs["contrast"] = here[peak]
        blobs["brightness"] = np.maximum(smooth[0][y, x], here)[peak]
        found.append(blobs)
    return np.concatenate(found)


def _is_round(band: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """False for peaks on a ridge, such as a fibre or the rim of something larger (Lowe 2004)."""
    rows, columns = (np.clip(at[:, None] + (-1, 0, 1), 0, n - 1) for at, n in zip((y, x), band.shape, strict=True))
    near = band[rows[:, :, None], columns[:, None, :]].astype(np.float64)
    yy, xx = near[:, :, 1] @ (1, -2, 1), near[:, 1, :] @ (1, -2, 1)
    xy = near @ (-0.5, 0, 0.5) @ (-0.5, 0, 0.5)
    return (yy + xx) ** 2 < 10 * (yy * xx - xy**2)


def typical(blobs: np.ndarray) -> np.ndarray:
    """The blobs of the commonest size, which in a DNA channel are the nuclei."""
    contrast = blobs["contrast"]
    # The cap keeps a few very bright specks from outvoting the nuclei.
    cap = np.sort(contrast)[-1 - min(len(blobs) // 6, 50)]
    weight = np.minimum(contrast, cap) ** 2 * blobs["diameter"] ** 0.5
    octave = np.log2(blobs["diameter"])
    grid = np.arange(octave.min(), octave.max() + 0.05, 0.05)
    votes = np.bincount(np.rint((octave - grid[0]) / 0.05).astype(int), weight, len(grid) + 1)[: len(grid)]
    mode = grid[np.argmax(np.exp(-0.5 * ((grid[:, None] - grid) / 0.3) ** 2) @ votes)]
    near = np.abs(octave - mode) < 0.6
    return blobs[near & (contrast >= 0.2 * min(cap, contrast[near].max()))]
