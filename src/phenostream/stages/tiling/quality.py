"""Noise, focus and saturation. None of them takes anything from the pixel type."""

import numpy as np

from phenostream.stages.tiling import illumination

_STRIP_HEIGHT = 8
_MOST_STRIPS = 24
"""Noise is measured in this many strips across the plane."""


def noise_level(plane: np.ndarray, hidden: np.ndarray | None = None) -> float:
    """The standard deviation of the background's noise in a (y, x) plane, in counts. Always positive.

    `hidden` is a mask, at any size, of the parts that are to be ignored.
    """
    height, width = plane.shape
    if min(height, width) < 18:
        return float(plane.astype(np.float64).std()) / 8 or 1.0
    strip_count = min(_MOST_STRIPS, height // _STRIP_HEIGHT)
    tops = np.linspace(0, height - _STRIP_HEIGHT, strip_count).astype(int)
    strips = plane[tops[:, None] + np.arange(_STRIP_HEIGHT)].astype(np.float32)

    # Second differences cancel gradients. Two pixels apart, they still see noise that resampling has smoothed.
    half_strips = strips.reshape(2 * strip_count, _STRIP_HEIGHT // 2, width)
    left = half_strips[..., :-4]
    middle = half_strips[..., 2:-2]
    right = half_strips[..., 4:]
    curvature = ((left - 2 * middle + right) ** 2).mean(1)
    brightness = (left + middle + right).mean(1)
    if hidden is not None:
        rows = np.repeat(tops + _STRIP_HEIGHT // 2, 2) * len(hidden) // height
        columns = np.arange(2, width - 2) * hidden.shape[1] // width
        clear = ~hidden[np.ix_(rows, columns)]
        if clear.any():
            curvature, brightness = curvature[clear], brightness[clear]

    # The darkest places are background, however crowded the field. The trim drops hot pixels.
    in_background = np.sort(curvature[brightness <= np.quantile(brightness, 0.2)])
    trimmed = in_background[: 1 + len(in_background) * 9 // 10]
    noise = np.sqrt(trimmed.mean() / 5)

    # Where the background is clipped or rounded flat, the step between grey levels is the noise.
    grey_levels = np.unique(strips[:, 0])
    span = float(plane.max()) - float(plane.min())
    step = min(np.diff(grey_levels).min(initial=np.inf), span / 24)
    return float(max(noise, step / 3, span * 1e-5)) or 1.0


def saturation(plane: np.ndarray) -> float:
    """The share of pixels piled up at the brightest value."""
    count = np.count_nonzero(plane == plane.max())
    return count / plane.size if 1 < count < plane.size else 0.0


def exposure(plane: np.ndarray, surface: np.ndarray, noise: float, hidden: np.ndarray) -> tuple[float, float, float]:
    """In counts: the background, the cells' mean light above it, and `noise`.

    `surface` is the plane's smooth background, so that a lens's bright centre does not pass for cells. `hidden` is a
    mask, at any size, of the parts that are to be ignored. The noise is 0 if the plane holds no image, or is cut off
    part of the way.
    """
    blocks = illumination.block_means(plane)
    clear = illumination.clear_blocks(hidden, blocks.shape)
    if not clear.any():
        clear[:] = True
    above = (blocks - illumination.evaluate(surface, blocks.shape))[clear]
    floor, ceiling = np.quantile(above, [0.1, 0.97])
    cells = np.maximum(above - floor, 0)
    background = float(np.quantile(blocks[clear] - cells, 0.1))
    # The ceiling keeps a few bright specks from passing for many cells.
    light = float(np.minimum(cells, ceiling - floor).mean())
    return background, light, 0.0 if _is_missing(blocks) else noise


def _is_missing(blocks: np.ndarray) -> bool:
    """Whether all of a plane's blocks have one value, or a tenth do and that is far below the rest's background."""
    at_minimum = blocks == blocks.min()
    if at_minimum.all():
        return True
    if at_minimum.mean() < 0.1:
        return False
    # Where a dark background is only clipped, the blocks beside it are nearly as dark.
    darkest, dark = np.quantile(blocks[~at_minimum], [0.05, 0.15])
    return bool(darkest - blocks.min() > 3 * (dark - darkest) > 0)


def focus(image: np.ndarray, brightness: float, clear: np.ndarray | None = None) -> float | None:
    """The typical spatial frequency of the image's edges, in radians a pixel: curvature over slope.

    It depends on neither the gain nor the number of cells. Each derivative is multiplied by that of the next line,
    not squared, so that noise averages to nothing and cannot pass for detail. `clear` masks the pixels that count.
    """
    # The logarithm keeps a bright speck from outweighing the nuclei. Scanners leave dark lines along the border.
    image = np.log1p(np.maximum(image[4:-4, 4:-4], 0) / np.float32(brightness))
    slopes = curvatures = 0.0
    for axes in ((0, 1), (1, 0)):  # Along the rows, then along the columns.
        lines = image.transpose(axes)
        slope = lines[:, 2:] - lines[:, :-2]
        curvature = slope[:, 2:] - slope[:, :-2]
        if clear is not None:
            counted = clear[4:-4, 4:-4].transpose(axes)
            slope *= counted[:, 1:-1]
            curvature *= counted[:, 2:-2]
        slopes += np.einsum("ij,ij->i", slope[1:], slope[:-1]).sum(dtype=float)
        curvatures += np.einsum("ij,ij->i", curvature[1:], curvature[:-1]).sum(dtype=float)
    return float(np.sqrt(max(curvatures, 0) / slopes)) / 2 if slopes > 0 else None


def unevenness(plane: np.ndarray) -> float:
    """How far the median level differs between the image's quarters, in counts."""
    sample = plane[:: 1 + len(plane) // 64, :: 1 + plane.shape[1] // 64]
    top, bottom = np.array_split(sample, 2)
    quarters = np.array_split(top, 2, axis=1) + np.array_split(bottom, 2, axis=1)
    medians = [float(np.median(quarter)) for quarter in quarters if quarter.size]
    return float(np.ptp(medians))
