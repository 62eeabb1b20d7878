"""The space in which cells are compared: features standardised on controls, then whitened."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

TRIM = 0.05
"""The share of control cells, those with the most extreme single feature, left out of the mean and covariance."""
RIDGE = 0.2
"""Added to each variance, so that near copies among the features do not magnify noise.

It must not depend on the number of cells, or the fits that calibrate the cutoff would differ from the one that scores.
"""
_NORMAL_INTERDECILE_RANGE = np.float32(2.563)
"""From the 10th to the 90th percentile of a normal distribution, in standard deviations."""
_DIRECTION = re.compile(r"(_Texture_.+_\d+)_0[0-3](_\d+)$")
_ALSO_LOG = re.compile(r"^Nuclei_AreaShape_Area$|(_|NucleusToRing)MeanIntensity_")


@lru_cache(maxsize=8)
def _directions(names: tuple[str, ...]) -> tuple[tuple[str, ...], np.ndarray]:
    """The merged features' names, and four columns for each. A feature without directions repeats its own column."""
    groups = defaultdict(list)
    for index, name in enumerate(names):
        groups[_DIRECTION.sub(r"\1\2", name)].append(index)
    return tuple(groups), np.array([np.resize(indices, 4) for indices in groups.values()])


def average_directions(names: Sequence[str], features: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """Each texture's four directions as one feature, since the way in which a cell points is no phenotype.

    `features` is (cell, feature). Returns the new names, and the values with a column for each of them.
    """
    merged, columns = _directions(tuple(names))
    values = features[:, columns.T]
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return merged, np.where(known, values, 0).sum(1) / known.sum(1, dtype=np.float32)


def column_quantiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """(share, column) quantiles by the nearest rank, ignoring NaN. A column of nothing but NaN gives NaN."""
    ordered = np.sort(values.T, axis=1)
    last = np.maximum(np.isfinite(ordered).sum(1) - 1, 0)
    ranks = np.rint(np.multiply.outer(shares, last)).astype(int)
    return ordered[np.arange(len(ordered)), ranks]


@dataclass(frozen=True)
class Space:
    """Axes are the features, followed by the logarithms of a few sizes and brightnesses.

    Those are skewed, so that on a linear scale a tenfold fall would look ordinary.
    """

    logged: np.ndarray
    """The indices of the features whose logarithms are axes too."""
    softening: np.ndarray
    """Where each logarithm turns linear, since a corrected intensity may be zero or below."""
    centre: np.ndarray
    spread: np.ndarray
    """Zero for an axis that does not vary among the controls, and is left out."""
    mean: np.ndarray
    whitening: np.ndarray

    def standardise(self, features: np.ndarray) -> np.ndarray:
        """(cell, axis) in robust standard deviations from the controls' median. A missing value counts as typical."""
        axes = _with_logs(features, self.logged, self.softening)
        return _standardise(axes, self.centre, self.spread)

    def whiten(self, features: np.ndarray) -> np.ndarray:
        """(cell, axis), turned and scaled so that Euclidean distances are regularised Mahalanobis distances."""
        return (self.standardise(features) - self.mean) @ self.whitening


def fit_space(names: Sequence[str], controls: np.ndarray) -> Space:
    """From the control cells' (cell, feature) values, which may hold NaN, and the features' names."""
    logged = np.flatnonzero([bool(_ALSO_LOG.search(name)) for name in names])
    median_magnitude = column_quantiles(np.abs(controls[:, logged]), [0.5])[0]
    softening = np.fmax(median_magnitude / 10, np.float32(1e-20))
    axes = _with_logs(controls, logged, softening)
    low, centre, high = np.nan_to_num(column_quantiles(axes, [0.1, 0.5, 0.9]))
    spread = (high - low) / _NORMAL_INTERDECILE_RANGE
    spread[spread <= 1e-5 * np.abs(centre)] = 0

    standard = _standardise(axes, centre, spread)
    extreme = np.abs(standard).max(1)
    usual = standard[extreme <= np.quantile(extreme, 1 - TRIM)].astype(np.float64)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(usual.T)))
    whitening = directions / np.sqrt(np.maximum(variances, 0) + RIDGE)
    return Space(logged, softening, centre, spread, usual.mean(0).astype(np.float32), whitening.astype(np.float32))


def _with_logs(features: np.ndarray, logged: np.ndarray, softening: np.ndarray) -> np.ndarray:
    return np.concatenate([features, np.arcsinh(features[:, logged] / softening)], axis=1)


def _standardise(axes: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    standard = (axes - centre) / np.where(spread > 0, spread, np.inf)
    return np.clip(np.where(np.isnan(standard), 0, standard), -1e6, 1e6)
