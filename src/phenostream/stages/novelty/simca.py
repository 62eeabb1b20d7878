"""DD-SIMCA (Pomerantsev and Rodionova): distances within and from a few principal components.

Each distance is taken to be chi-squared, with a scale and degrees of freedom that come from the data.
"""

import numpy as np
from scipy.special import chdtri

Arrays = dict[str, np.ndarray]
_MOST_DEGREES = 250


def fit(cells: np.ndarray, components: int = 2, robust: bool = False) -> Arrays:
    """A model of (cell, feature) `cells`, with each feature scaled to unit variance.

    With `robust`, the chi-squared distributions are fitted to the distances' quartiles and not to their moments.
    """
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
    fit_chi_squared = _robust if robust else _classic
    scales, degrees = np.array([fit_chi_squared(distances) for distances in _distances(model, cells)]).T
    return model | {"scales": scales, "degrees": degrees, "calibrated_on": np.array([len(cells)])}


def fit_cleaned(cells: np.ndarray, gamma: float = 0.01) -> Arrays:
    """Fit, drop the outliers, and fit again. The first fit is robust, or many outliers would hide each other."""
    first = fit(cells, robust=True)
    inlying = full_distance(first, cells) <= outlier_limit(first, gamma)
    return fit(cells[inlying])


def full_distance(model: Arrays, cells: np.ndarray) -> np.ndarray:
    """Each cell's score and orthogonal distances in one weighted sum, which is chi-squared for members of the class."""
    return (model["degrees"] / model["scales"]) @ _distances(model, cells)


def acceptance_limit(model: Arrays, alpha: float) -> float:
    """The full distance that a member of the class exceeds with probability `alpha`."""
    return float(chdtri(model["degrees"].sum(), alpha))


def outlier_limit(model: Arrays, gamma: float) -> float:
    """The full distance that any of the cells on which the model was fitted exceeds with probability `gamma`."""
    alpha_per_cell = -np.expm1(np.log1p(-gamma) / model["calibrated_on"][0])
    return acceptance_limit(model, alpha_per_cell)


def _distances(model: Arrays, cells: np.ndarray) -> np.ndarray:
    """(2, cell): the squared distances within the principal components' space, and from it."""
    scaled = (cells - model["simca_mean"]) / model["simca_spread"]
    squared_scores = (scaled @ model["loadings"]) ** 2
    score_distance = squared_scores @ (1 / model["variances"])
    orthogonal_distance = np.einsum("ij,ij->i", scaled, scaled) - squared_scores.sum(1)
    return np.stack([score_distance, orthogonal_distance]).clip(0)


def _classic(distances: np.ndarray) -> tuple[float, float]:
    """The scale and the degrees of freedom, by the method of moments."""
    scale = max(distances.mean(), 1e-9)
    degrees = np.rint(2 * scale**2 / max(distances.var(ddof=1), 1e-30))
    return scale, np.clip(degrees, 1, _MOST_DEGREES)


def _robust(distances: np.ndarray) -> tuple[float, float]:
    """The scale and the degrees of freedom, from the median and interquartile range by the authors' approximation."""
    low, median, high = np.maximum(np.quantile(distances, [0.25, 0.5, 0.75]), 1e-9)
    ratio = np.clip((high - low) / median, 0.194566, 2.685592)
    degrees = np.rint(np.exp((1.380948 * np.log(2.68631 / ratio)) ** 1.185785))
    upper, middle, lower = chdtri(degrees, [0.25, 0.5, 0.75])
    scale = degrees * (median / middle + (high - low) / (upper - lower)) / 2
    return scale, degrees
