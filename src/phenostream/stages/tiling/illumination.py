"""Uneven light: a background to subtract and a shading to divide by, both as smooth surfaces.

A surface is a 5×5 matrix of polynomial coefficients over the field, with y and x running from −1 to 1.
"""

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander

from phenostream.data.boxes import Box


def _terms() -> np.ndarray:
    """The seven surfaces of which every fitted one is a weighted sum: those of a quadratic, then r⁴."""
    terms = np.zeros((7, 5, 5))
    for index, (y, x) in enumerate([(0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0)]):
        terms[index, y, x] = 1
    # A quadratic and r⁴ follow a lens's vignetting, yet are too stiff to climb onto a sheet of cells.
    terms[6, 0, 4], terms[6, 2, 2], terms[6, 4, 0] = 1, 2, 1
    return terms


_TERMS = _terms()
_QUADRATIC_TERMS = 6
_GRID = 64
"""A plane is reduced to at most this many blocks each way."""
_REWEIGHTINGS = 20
_FEWEST_NUCLEI = 30


def _powers(position: np.ndarray, length: int) -> np.ndarray:
    """(position, power) for pixels' positions along an axis of this length, once that is scaled to run from −1 to 1."""
    return polyvander((position + 0.5) * 2 / length - 1, 4)


def _design(y: np.ndarray, x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(point, term): the value of each of `_TERMS` at these pixels of a field of `shape`."""
    products = _powers(y, shape[0])[:, :, None] * _powers(x, shape[1])[:, None, :]
    return products.reshape(len(y), 25) @ _TERMS.reshape(-1, 25).T


def evaluate(surface: np.ndarray, shape: tuple[int, ...], box: Box | None = None) -> np.ndarray:
    """The surface of a field of `shape` (y, x) at every pixel of `box`, or of the whole field."""
    x0, y0, x1, y1 = (0, 0, shape[1], shape[0]) if box is None else box
    rows = (_powers(np.arange(y0, y1), shape[0]) @ surface).astype(np.float32)
    return rows @ _powers(np.arange(x0, x1), shape[1]).T.astype(np.float32)


def block_means(plane: np.ndarray) -> np.ndarray:
    """A (y, x) plane reduced to a float64 grid of at most 64×64 blocks, each at least about 4 pixels a side."""
    step = max(1, min(plane.shape) // 1024)
    sample = plane[::step, ::step].astype(np.float32)
    rows, columns = (min(_GRID, max(1, length // 4)) for length in sample.shape)
    return cv2.resize(sample, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float64)


def clear_blocks(hidden: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which blocks of a grid of `shape` are mostly outside `hidden`, a mask of the field at any size."""
    return cv2.resize(hidden.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA) < 0.5


def fit_background(
    plane: np.ndarray, flat: np.ndarray | None = None, hidden: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The surface under the cells, in counts, and the multiple of the flat field that the background also holds.

    `plane` and the flat field `flat` are (y, x). `hidden` is a mask, at any size, of the parts that are to be ignored.
    """
    blocks = block_means(plane)
    y, x = np.indices(blocks.shape).reshape(2, -1)
    flat_blocks = np.zeros(len(y)) if flat is None else block_means(flat).ravel()
    design = np.column_stack([_design(y, x, blocks.shape), flat_blocks])
    floor = blocks.min()
    values = blocks.ravel() - floor
    if hidden is not None:
        clear = clear_blocks(hidden, blocks.shape).ravel()
        if clear.any():
            design, values = design[clear], values[clear]
    coefficients = _fit_lower_envelope(design, values)
    coefficients[0] += floor
    surface = np.tensordot(coefficients[:-1], _TERMS, 1)
    return surface, float(coefficients[-1])


def _fit_lower_envelope(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A regression for the 5% quantile, by reweighted least squares, since cells only ever add light."""
    tiny = 1e-4 * values.max() or 1.0
    weights = np.ones(len(values))
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * weights
        normal_matrix = weighted @ design
        ridge = 1e-8 * normal_matrix[0, 0] * np.eye(len(normal_matrix))
        coefficients = np.linalg.solve(normal_matrix + ridge, weighted @ values)
        residuals = values - design @ coefficients
        weights = np.where(residuals > 0, 0.05, 0.95) / np.maximum(np.abs(residuals), tiny)
    return coefficients


def fit_shading(x: np.ndarray, y: np.ndarray, brightness: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The logarithm of the gain across the field, from nuclei, whose brightness does not depend on where they lie.

    `x` and `y` are the nuclei's positions in pixels, in a field of `shape` (y, x). The background cannot tell the gain,
    because it holds an unknown camera offset. The surface is zero unless the trend is clear and the nuclei are spread
    well enough to pin it down everywhere.
    """
    no_shading = np.zeros((5, 5))
    if len(x) < _FEWEST_NUCLEI:
        return no_shading
    design = _design(y, x, shape)[:, :_QUADRATIC_TERMS]
    grid_y, grid_x = np.indices((8, 8)).reshape(2, -1)
    whole_field = _design(grid_y, grid_x, (8, 8))[:, :_QUADRATIC_TERMS]
    inverse = np.linalg.pinv(design.T @ design)
    # The variance of the fit at each point of the field, relative to that of one nucleus.
    leverage = ((whole_field @ inverse) * whole_field).sum(1)
    if np.linalg.matrix_rank(design) < _QUADRATIC_TERMS or leverage.max() > 2:
        return no_shading

    values = np.log(brightness)
    values -= np.median(values)
    limit = 4 * np.median(np.abs(values))
    values = np.clip(values, -limit, limit)
    coefficients = inverse @ (design.T @ values)
    fitted = design @ coefficients
    explained_mean_square = fitted.var() * len(x) / (_QUADRATIC_TERMS - 1)
    if explained_mean_square <= 0:
        return no_shading
    # Shrink by the F ratio. Neighbouring nuclei are sisters and alike, so chance alone gives an F of several.
    coefficients *= max(0.0, 1 - 5 * (values - fitted).var() / explained_mean_square)
    coefficients[0] -= (whole_field @ coefficients).mean()
    return np.tensordot(coefficients, _TERMS[:_QUADRATIC_TERMS], 1)
