"""DD-SIMCA (Pomerantsev and Rodionova): distances within and from a few principal components.

Each distance is taken to be chi-squared, with a scale and degrees of freedom that come from the data.
"""

import numpy as np
from scipy.special import chdtri

Arrays = dict[str, np.ndarray]
_MOST_DEGREES = 250


def fit(cells: np.ndarray, components: int = 2, robust: bool = False) -> Arrays:
    """`cells` is (cell, feature). Each feature is scaled to unit variance."""
    cells = cells.astype(np.float64)
    mean, spread = cells.mean(0), cells.std(0, ddof=1)
    spread[spread <= 1e-9 * np.abs(mean)] = np.inf
    scaled = (cells - mean) / spread
    variances, directions = np.linalg.eigh(scaled.T @ scaled / (len(cells) - 1))
    model = {
        "simca_mean": mean,
        "simca_spread": spread,
        "loadings": directions[:, -components:],
        "variances": np.maximum(variances[-components:], 1e-12),
    }
    scales, degrees = np.array([(_robust if robust else _classic)(each) for each in _distances(model, cells)]).T
    return model | {"scales": scales, "degrees": degrees, "calibrated_on": np.array([len(cells)])}


def fit_cleaned(cells: np.ndarray, gamma: float = 0.01) -> Arrays:
    """Fit, drop the outliers, and fit again. The first fit is robust, or many outliers would hide each other."""
    first = fit(cells, robust=True)
    return fit(cells[full_distance(first, cells) <= outlier_limit(first, gamma)])


def full_distance(model: Arrays, cells: np.ndarray) -> np.ndarray:
    return (model["degrees"] / model["scales"]) @ _distances(model, cells)


def acceptance_limit(model: Arrays, alpha: float) -> float:
    """A member of the class lies beyond it with the chance `alpha`."""
    return float(chdtri(model["degrees"].sum(), alpha))


def outlier_limit(model: Arrays, gamma: float) -> float:
    """`gamma` is the chance that any of the calibration's cells lies beyond it."""
    return acceptance_limit(model, -np.expm1(np.log1p(-gamma) / model["calibrated_on"][0]))


def _distances(model: Arrays, cells: np.ndarray) -> np.ndarray:
    """The score distances, and the orthogonal ones."""
    scaled = (cells - model["simca_mean"]) / model["simca_spread"]
    squares = (scaled @ model["loadings"]) ** 2
    return np.stack([squares @ (1 / model["variances"]), np.einsum("ij,ij->i", scaled, scaled) - squares.sum(1)]).clip(
        0
    )


def _classic(distances: np.ndarray) -> tuple[float, float]:
    scale = max(distances.mean(), 1e-9)
    return scale, np.clip(np.rint(2 * scale**2 / max(distances.var(ddof=1), 1e-30)), 1, _MOST_DEGREES)


def _robust(distances: np.ndarray) -> tuple[float, float]:
    """From the median and the interquartile range, by the authors' approximation."""
    low, median, high = np.maximum(np.quantile(distances, [0.25, 0.5, 0.75]), 1e-9)
    ratio = np.clip((high - low) / median, 0.194566, 2.685592)
    degrees = np.rint(np.exp((1.380948 * np.log(2.68631 / ratio)) ** 1.185785))
    upper, middle, lower = chdtri(degrees, [0.25, 0.5, 0.75])
    return degrees * (median / middle + (high - low) / (upper - lower)) / 2, degrees
