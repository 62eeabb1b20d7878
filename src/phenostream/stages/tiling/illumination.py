"""Uneven light: a background to subtract and a shading to divide by, both as smooth surfaces.

A surface is a 5×5 matrix of polynomial coefficients over the field, with y and x running from −1 to 1.
"""

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander

from phenostream.stages.tiling.tiles import Box


def _terms() -> np.ndarray:
    terms = np.zeros((7, 5, 5))
    for index, (y, x) in enumerate([(0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0)]):
        terms[index, y, x] = 1
    # A quadratic and r⁴ follow a lens's vignetting, yet are too stiff to climb onto a sheet of cells.
    terms[6, 0, 4], terms[6, 2, 2], terms[6, 4, 0] = 1, 2, 1
    return terms


_TERMS = _terms()
_GRID = 64


def _powers(position: np.ndarray, length: int) -> np.ndarray:
    return polyvander((position + 0.5) * 2 / length - 1, 4)


def _design(y: np.ndarray, x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    products = _powers(y, shape[0])[:, :, None] * _powers(x, shape[1])[:, None, :]
    return products.reshape(len(y), 25) @ _TERMS.reshape(-1, 25).T


def evaluate(surface: np.ndarray, shape: tuple[int, ...], box: Box | None = None) -> np.ndarray:
    """The surface of a field of `shape` (y, x) at every pixel of `box`, or of the whole field."""
    x0, y0, x1, y1 = (0, 0, shape[1], shape[0]) if box is None else box
    rows = (_powers(np.arange(y0, y1), shape[0]) @ surface).astype(np.float32)
    return rows @ _powers(np.arange(x0, x1), shape[1]).T.astype(np.float32)


def block_means(plane: np.ndarray) -> np.ndarray:
    step = max(1, min(plane.shape) // 1024)
    sample = plane[::step, ::step].astype(np.float32)
    size = tuple(min(_GRID, max(1, length // 4)) for length in sample.shape[::-1])
    return cv2.resize(sample, size, interpolation=cv2.INTER_AREA).astype(np.float64)


def clear_blocks(hidden: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which blocks of a grid of `shape` are mostly outside `hidden`, a mask of the field at any size."""
    return cv2.resize(hidden.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA) < 0.5


def fit_background(
    plane: np.ndarray, flat: np.ndarray | None = None, hidden: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The surface under the cells, and the multiple of the flat field that the background also holds.

    `hidden` is a mask, at any size, of the parts of the field that are to be ignored.
    """
    blocks = block_means(plane)
    y, x = np.indices(blocks.shape).reshape(2, -1)
    design = _design(y, x, blocks.shape)
    design = np.column_stack([design, np.zeros(len(y)) if flat is None else block_means(flat).ravel()])
    floor = blocks.min()
    values = blocks.ravel() - floor
    if hidden is not None and (clear := clear_blocks(hidden, blocks.shape).ravel()).any():
        design, values = design[clear], values[clear]
    tiny = 1e-4 * values.max() or 1.0
    weights = np.ones(len(values))
    for _ in range(20):
        weighted = design.T * weights
        normal = weighted @ design
        coefficients = np.linalg.solve(normal + 1e-8 * normal[0, 0] * np.eye(8), weighted @ values)
        residuals = values - design @ coefficients
        # Reweighted least squares for the 5% quantile: cells only ever add light.
        weights = np.where(residuals > 0, 0.05, 0.95) / np.maximum(np.abs(residuals), tiny)
    coefficients[0] += floor
    return np.tensordot(coefficients[:7], _TERMS, 1), float(coefficients[7])


def fit_shading(x: np.ndarray, y: np.ndarray, brightness: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The logarithm of the gain across the field, from nuclei, whose brightness does not depend on where they lie.

    The background cannot tell this, because it holds an unknown camera offset. The surface is zero unless the trend
    is clear and the nuclei are spread well enough to pin it down everywhere.
    """
    none = np.zeros((5, 5))
    if len(x) < 30:
        return none
    design = _design(y, x, shape)[:, :6]
    everywhere = _design(np.arange(64) // 8, np.arange(64) % 8, (8, 8))[:, :6]
    inverse = np.linalg.pinv(design.T @ design)
    if np.linalg.matrix_rank(design) < 6 or ((everywhere @ inverse) * everywhere).sum(1).max() > 2:
        return none
    values = np.log(brightness)
    values -= np.median(values)
    limit = 4 * np.median(np.abs(values))
    values = np.clip(values, -limit, limit)
    coefficients = inverse @ (design.T @ values)
    fitted = design @ coefficients
    explained = fitted.var() * len(x) / 5
    if explained <= 0:
        return none
    # Shrink by the F ratio. Neighbouring nuclei are sisters and alike, so chance alone gives an F of several.
    coefficients *= max(0.0, 1 - 5 * (values - fitted).var() / explained)
    coefficients[0] -= (everywhere @ coefficients).mean()
    return np.tensordot(coefficients, _TERMS[:6], 1)
