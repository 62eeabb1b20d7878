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
    """A (y, x) label image, and each nucleus's confidence: 1 − noise ÷ its brightness.

    `image` is (y, x), in float32 counts above the background. Every length follows from a typical nucleus's `diameter`
    in pixels, and every level from its `brightness` and the `noise` in counts, so neither the objective nor the
    camera's gain needs a setting. The confidence stands in for a probability, which a threshold does not give.
    """
    despeckled = cv2.medianBlur(image, 3)
    smooth = cv2.GaussianBlur(despeckled, (0, 0), max(0.5, 0.05 * diameter))
    foreground, relative = _threshold(smooth, diameter, brightness, noise)
    labels = _split(foreground, relative, diameter)
    count = int(labels.max())
    is_large = measure_extents(labels, count).areas >= least_area(diameter)
    labels = renumbered(labels, np.flatnonzero(is_large), count)
    inside = labels > 0
    sums = np.bincount(labels[inside], weights=image[inside])[1:]
    areas = np.bincount(labels[inside])[1:]
    means = sums / areas
    return labels, 1 - noise / np.maximum(means, noise)


def least_area(diameter: float) -> float:
    """In pixels. Anything smaller is a scrap, among nuclei of that diameter."""
    return max(6, 0.08 * diameter**2)


def _square(width: float) -> np.ndarray:
    """A structuring element about that many pixels wide, with an odd side of at least 3."""
    side = 2 * max(1, round(width / 2)) + 1
    return np.ones((side, side), np.uint8)


def _threshold(smooth: np.ndarray, diameter: float, brightness: float, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Cut part-way between the local floor and the local peak, so dim and bright nuclei both end at their edge.

    Returns the foreground, and the image on a scale where the local floor is 0 and the threshold is 1.
    """
    height, width = smooth.shape
    # The image is scaled to fit fixed windows. Windows rounded to fit each field would move all its outlines at
    # once when its typical diameter crossed a step, and the well would look like a hit.
    size = [max(1, round(length * _WORKING_DIAMETER / diameter)) for length in (width, height)]
    small = cv2.resize(smooth, size, interpolation=cv2.INTER_LINEAR)
    opened = cv2.morphologyEx(small, cv2.MORPH_OPEN, _square(3 * _WORKING_DIAMETER))
    floor = cv2.blur(opened, (7, 7))
    peak = cv2.blur(cv2.dilate(small, _square(4)), (5, 5))
    least_rise = max(DIMMEST * brightness, 2 * noise)
    rise = np.maximum(EDGE * (peak - floor), least_rise)
    floor = cv2.resize(floor, (width, height), interpolation=cv2.INTER_LINEAR)
    rise = cv2.resize(rise, (width, height), interpolation=cv2.INTER_LINEAR)

    relative = (smooth - floor) / rise
    foreground = (relative > 1).view(np.uint8)
    # Nucleoli leave holes. A gap enclosed by touching nuclei is larger.
    _fill_holes(foreground, smaller_than=0.3 * diameter**2)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return cv2.morphologyEx(foreground, cv2.MORPH_OPEN, cross), relative


def _fill_holes(foreground: np.ndarray, smaller_than: float) -> None:
    """In place. `smaller_than` is an area in pixels."""
    outlines, hierarchy = cv2.findContours(foreground, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return
    has_parent = hierarchy[0, :, 3] >= 0
    for hole in np.flatnonzero(has_parent):
        if cv2.contourArea(outlines[hole]) < smaller_than:
            cv2.fillPoly(foreground, [outlines[hole]], 1)


def _split(foreground: np.ndarray, relative: np.ndarray, diameter: float) -> np.ndarray:
    """Flood each clump from its peaks, then merge the parts that no neck separates."""
    clump_count, clumps = cv2.connectedComponents(foreground, connectivity=4)
    depth = cv2.distanceTransform(foreground, cv2.DIST_L2, 5)
    np.minimum(depth, 4 * diameter, out=depth)
    relief = cv2.GaussianBlur(depth * np.clip(relative, 1, 3), (0, 0), max(0.6, 0.06 * diameter))
    peaks = (relief >= cv2.dilate(relief, _square(diameter / 2))) & (foreground > 0)
    marker_count, markers = cv2.connectedComponents(peaks.view(np.uint8))

    peak_pixels = np.flatnonzero(peaks)
    peak_markers = markers.flat[peak_pixels]
    clump_of_marker = np.zeros(marker_count, np.int32)
    clump_of_marker[peak_markers] = clumps.flat[peak_pixels]
    peak_heights = np.zeros(marker_count, np.float32)
    peak_heights[peak_markers] = relief.flat[peak_pixels]
    has_several_peaks = np.bincount(clump_of_marker[1:], minlength=clump_count) > 1
    if not has_several_peaks.any():
        return clumps
    from skimage.segmentation import watershed  # Slow to import, and not needed by default.

    crowded = has_several_peaks.take(clumps)
    basins = watershed(-relief, markers * crowded, mask=crowded)
    merged = _merge(basins, relief, peak_heights)
    clumps[crowded] = clump_count + merged[basins[crowded]]
    return clumps


def _passes(basins: np.ndarray, relief: np.ndarray) -> list[tuple[float, int, int]]:
    """For each pair of neighbouring pixels in different basins: the lower one's height, and the two basins."""
    width = basins.shape[1]
    labels = basins.ravel()
    heights = relief.ravel()
    inside = np.flatnonzero(basins[:-1] > 0)
    not_in_last_column = inside[inside % width < width - 1]
    passes: list[tuple[float, int, int]] = []
    # In the flattened image, the neighbour to the right is 1 further on, and the one below is `width` further on.
    for step, pixels in ((1, not_in_last_column), (width, inside)):
        neighbours = labels[pixels + step]
        here = pixels[(neighbours != labels[pixels]) & (neighbours > 0)]
        there = here + step
        pass_heights = np.minimum(heights[here], heights[there])
        passes += zip(pass_heights.tolist(), labels[here].tolist(), labels[there].tolist(), strict=True)
    return passes


def _merge(basins: np.ndarray, relief: np.ndarray, peak_heights: np.ndarray) -> np.ndarray:
    """For each basin, the basin that it ends up part of. The highest passes are looked at first."""
    parent = list(range(len(peak_heights)))

    def root(basin: int) -> int:
        while parent[basin] != basin:
            basin = parent[basin]
        return basin

    for height, one, other in sorted(_passes(basins, relief), reverse=True):
        lower, higher = sorted((root(one), root(other)), key=peak_heights.__getitem__)
        if height > NECK * peak_heights[lower]:
            parent[lower] = higher
    return np.array([root(basin) for basin in range(len(peak_heights))], np.int32)
