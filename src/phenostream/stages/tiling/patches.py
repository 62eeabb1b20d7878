"""Cutting a micrograph into patches for a classifier."""

import cv2
import numpy as np

from phenostream.data.field import Field
from phenostream.data.objects import Objects
from phenostream.files.fields import as_field
from phenostream.stages.tiling.blank import is_blank

PATCH = 512
BLANK = 2.44
"""A patch is blank if its standard deviation is below this many grey levels, or if its pixels are only noise."""
MOST_PATCHES = 400
"""Of a larger image, this many are taken, spread over all of it."""


def plan_patches(height: int, width: int, patch: int) -> np.ndarray:
    """The boxes of a centred grid. A picture smaller than a patch is one."""
    if max(height, width) <= patch:
        return np.array([[0, 0, width, height]])
    side = min(patch, height, width)
    grid = np.array([width, height]) // side
    # Steps by the plastic number's powers fill a square more evenly than any other.
    points = (0.5 + np.arange(16 * min(grid.prod(), MOST_PATCHES))[:, None] * (0.7548776662, 0.5698402910)) % 1
    cells = np.append((points * grid).astype(int) @ (1, grid[0]), np.arange(min(grid.prod(), MOST_PATCHES)))
    cells = cells[np.sort(np.unique(cells, return_index=True)[1])][:MOST_PATCHES]
    corners = np.column_stack([cells % grid[0], cells // grid[0]]) * side + ((width, height) - grid * side) // 2
    return np.hstack([corners, corners + side])


def cut_patches(field: Field | np.ndarray, patch: int, size: int, most: int = MOST_PATCHES) -> Objects:
    """Squares of `patch` pixels a side, each shrunk to `size`. Any first few are spread over the whole picture.

    The columns are `pixels`, as (patch, channel, y, x) in the file's counts; `blank`; and `focus`, in radians a pixel.
    """
    field = as_field(field)
    boxes = plan_patches(*field.shape, patch)[:most]
    windows = (field.pixels[:, y0:y1, x0:x1] for x0, y0, x1, y1 in boxes // field.shrink)
    pixels = np.array([[resized(plane, size) for plane in window] for window in windows])
    steps = np.array([_grey_level(plane) for plane in field.pixels])
    # An unused channel, such as the red of a green and blue picture, says nothing of the others' contrast.
    used = np.isfinite(steps) | np.isinf(steps).all()
    grey = _level(pixels[:, used].mean(1, dtype=np.float32))
    enlarged = size * field.shrink / (boxes[0, 2:] - boxes[0, :2]).min()
    apart = 1 if enlarged <= 1 else min(round(1.5 * enlarged), size // 2)  # Pixels this far apart share no noise.
    variance = _autocovariance(grey, 0)
    blank = variance < (BLANK * steps.min()) ** 2
    # Neighbouring pixels have as little in common among small, crowded cells as they have in noise.
    for row in np.flatnonzero(~blank & (_autocovariance(grey, apart) <= 0.15 * variance)):
        blank[row] = is_blank(pixels[row])
    patches = field.holding(Objects.found(boxes, np.full(len(boxes), -1)))
    return patches.with_columns(pixels=pixels, blank=blank, focus=_sharpness(grey))


def _autocovariance(grey: np.ndarray, lag: int) -> np.ndarray:
    """Of each (patch, y, x), between pixels that are `lag` rows apart."""
    size = grey.shape[1]
    return np.einsum("pij,pij->p", grey[:, lag:], grey[:, : size - lag]) / size**2


def _grey_level(plane: np.ndarray) -> float:
    """The smallest step between its values; infinite if it has only one."""
    sample = np.unique(plane.ravel()[:: 1 + plane.size // 50_000]).astype(float)
    return float(np.diff(sample).min(initial=np.inf))


def resized(plane: np.ndarray, size: int) -> np.ndarray:
    """(y, x) as a square of `size` pixels. Integers of 8 and 16 bits keep their type."""
    plane = plane if plane.dtype in (np.uint8, np.uint16) else plane.astype(np.float32)
    return cv2.resize(plane, (size, size), interpolation=cv2.INTER_AREA if max(plane.shape) > size else cv2.INTER_CUBIC)


def _level(grey: np.ndarray) -> np.ndarray:
    """Without the slope that uneven light gives each patch."""
    ramp = np.linspace(-1, 1, grey.shape[1], dtype=np.float32)
    ramp /= np.linalg.norm(ramp)
    grey = grey - grey.mean((1, 2), keepdims=True)
    across, down = ((grey.mean(axis) @ ramp)[:, None] * ramp for axis in (1, 2))
    return grey - across[:, None] - down[:, :, None]


def _sharpness(grey: np.ndarray) -> np.ndarray:
    """Slope over contrast, in radians a pixel. Slopes of neighbouring lines are multiplied, so that noise cancels."""
    slopes = np.zeros(len(grey))
    for lines in (grey, grey.swapaxes(1, 2)):
        slope = lines[..., 2:] - lines[..., :-2]
        slopes += np.einsum("pij,pij->p", slope[:, 1:], slope[:, :-1]) / 4
    return np.sqrt(slopes.clip(0) / (np.einsum("pij,pij->p", grey, grey) + 1e-30)).astype(np.float32)
