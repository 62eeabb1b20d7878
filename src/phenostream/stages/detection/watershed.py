"""Nuclei by local adaptive threshold and watershed split-and-merge (Sommer et al. 2017, after Held et al. 2010)."""

import cv2
import numpy as np

from phenostream.data.labels import measure_extents, renumbered

EDGE = 0.42
"""A nucleus ends at this share of the way from the local floor to the local peak."""
DIMMEST = 0.25
"""Nothing dimmer than this share of a typical nucleus is foreground."""
NECK = 0.87
"""Two peaks are one nucleus unless the pass between them drops below this share of the lower peak."""
_WORKING_DIAMETER = 6


def find_nuclei(image: np.ndarray, diameter: float, brightness: float, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """A label image, and each nucleus's confidence: 1 − noise ÷ its brightness, as a threshold gives no probability.

    `image` is float32 counts above the background. Every length follows from `diameter` and every level from
    `brightness` and `noise`, so neither the objective nor the camera's gain needs a setting.
    """
    smooth = cv2.GaussianBlur(cv2.medianBlur(image, 3), (0, 0), max(0.5, 0.05 * diameter))
    foreground, relative = _threshold(smooth, diameter, brightness, noise)
    labels = _split(foreground, relative, diameter)
    count = int(labels.max())
    is_large = measure_extents(labels, count).areas >= least_area(diameter)
    labels = renumbered(labels, np.flatnonzero(is_large), count)
    inside = labels > 0
    means = np.bincount(labels[inside], image[inside])[1:] / np.bincount(labels[inside])[1:]
    return labels, 1 - noise / np.maximum(means, noise)


def least_area(diameter: float) -> float:
    """In pixels. Anything smaller is a scrap, among nuclei of that diameter."""
    return max(6, 0.08 * diameter**2)


def _square(width: float) -> np.ndarray:
    return np.ones((2 * max(1, round(width / 2)) + 1,) * 2, np.uint8)


def _threshold(smooth: np.ndarray, diameter: float, brightness: float, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Cut part-way between the local floor and the local peak, so dim and bright nuclei both end at their edge."""
    height, width = smooth.shape
    # The image is scaled to fit fixed windows. Windows rounded to fit each field would move all its outlines at
    # once when its typical diameter crossed a step, and the well would look like a hit.
    size = [max(1, round(length * _WORKING_DIAMETER / diameter)) for length in (width, height)]
    small = cv2.resize(smooth, size, interpolation=cv2.INTER_LINEAR)
    floor = cv2.blur(cv2.morphologyEx(small, cv2.MORPH_OPEN, _square(3 * _WORKING_DIAMETER)), (7, 7))
    peak = cv2.blur(cv2.dilate(small, _square(4)), (5, 5))
    rise = np.maximum(EDGE * (peak - floor), max(DIMMEST * brightness, 2 * noise))
    floor, rise = (cv2.resize(each, (width, height), interpolation=cv2.INTER_LINEAR) for each in (floor, rise))
    relative = (smooth - floor) / rise
    foreground = (relative > 1).view(np.uint8)
    outlines, nesting = cv2.findContours(foreground, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for index in np.flatnonzero(nesting[0, :, 3] >= 0) if outlines else ():
        # Nucleoli leave holes. A gap enclosed by touching nuclei is larger.
        if cv2.contourArea(outlines[index]) < 0.3 * diameter**2:
            cv2.fillPoly(foreground, [outlines[index]], 1)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return cv2.morphologyEx(foreground, cv2.MORPH_OPEN, cross), relative


def _split(foreground: np.ndarray, relative: np.ndarray, diameter: float) -> np.ndarray:
    """Flood each clump from its peaks, then merge the parts that no neck separates."""
    count, clumps = cv2.connectedComponents(foreground, connectivity=4)
    depth = cv2.distanceTransform(foreground, cv2.DIST_L2, 5)
    np.minimum(depth, 4 * diameter, out=depth)
    relief = cv2.GaussianBlur(depth * np.clip(relative, 1, 3), (0, 0), max(0.6, 0.06 * diameter))
    peaks = (relief >= cv2.dilate(relief, _square(diameter / 2))) & (foreground > 0)
    parts, markers = cv2.connectedComponents(peaks.view(np.uint8))
    at = np.flatnonzero(peaks)
    clump_of, top = np.zeros(parts, np.int32), np.zeros(parts, np.float32)
    clump_of[markers.flat[at]], top[markers.flat[at]] = clumps.flat[at], relief.flat[at]
    several = np.bincount(clump_of[1:], minlength=count) > 1
    if not several.any():
        return clumps
    from skimage.segmentation import watershed  # Slow to import, and not needed by default.

    crowded = several.take(clumps)
    basins = watershed(-relief, markers * crowded, mask=crowded)
    clumps[crowded] = count + _merge(basins, relief, top)[basins[crowded]]
    return clumps


def _merge(basins: np.ndarray, relief: np.ndarray, top: np.ndarray) -> np.ndarray:
    """For each basin, the basin that it ends up part of. The highest passes are looked at first."""
    flat, heights, width = basins.ravel(), relief.ravel(), basins.shape[1]
    inside = np.flatnonzero(basins[:-1] > 0)
    passes: list[tuple[float, int, int]] = []
    for step, start in ((1, inside[inside % width < width - 1]), (width, inside)):
        at = start[(flat[start + step] != flat[start]) & (flat[start + step] > 0)]
        passes += zip(
            np.minimum(heights[at], heights[at + step]).tolist(),
            flat[at].tolist(),
            flat[at + step].tolist(),
            strict=True,
        )
    parent = list(range(len(top)))

    def root(basin: int) -> int:
        while parent[basin] != basin:
            basin = parent[basin]
        return basin

    for height, one, other in sorted(passes, reverse=True):
        low, high = sorted((root(one), root(other)), key=top.__getitem__)
        if height > NECK * top[low]:
            parent[low] = high
    return np.array([root(basin) for basin in range(len(top))], np.int32)
