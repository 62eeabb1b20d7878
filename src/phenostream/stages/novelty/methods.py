"""Ways to say how far a cell is from the controls.

Each gives a distance that keeps growing, where a density or a decision value would flatten out at zero.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phenostream.stages.novelty import simca
from phenostream.stats.distances import evenly, squared_distances

MOST_EXEMPLARS = 4096
"""The kernel methods keep this many control cells, which bounds their cost for each scored cell."""
NEIGHBOURS = 5
_BATCH = 1024
_TUNING_CELLS = 1500
"""A kernel's bandwidth is chosen on this many control cells."""

Arrays = dict[str, np.ndarray]
Distance = Callable[[Arrays, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Method:
    """A novelty detector whose fitted model is plain arrays, so that it can be stored and sent."""

    fit: Callable[[np.ndarray, float], Arrays]
    """From the (cell, feature) controls, and the share of them that is expected to be outliers, to a model."""
    distance: Distance
    """From a model and (cell, feature) cells to each cell's distance from the controls."""
    whitens: bool = True
    """Whether it is given whitened cells. If not, they are only standardised."""


def _in_batches(distance: Distance) -> Distance:
    """Turns a function of squared (cell, exemplar) distances into one of cells, with bounded memory."""

    def batched(model: Arrays, cells: np.ndarray) -> np.ndarray:
        parts = np.array_split(cells, 1 + len(cells) // _BATCH)
        return np.concatenate([distance(model, squared_distances(part, model["exemplars"])) for part in parts])

    return batched


def _neighbours(model: Arrays, squared: np.ndarray) -> np.ndarray:
    """The root mean square distance to the nearest exemplars."""
    count = min(NEIGHBOURS, squared.shape[1])
    squared.partition(count - 1, axis=1)
    return np.sqrt(np.sort(squared[:, :count]).mean(1))


def _kernel_sum(model: Arrays, squared: np.ndarray) -> np.ndarray:
    """The distance at which one Gaussian kernel has the value of the weighted sum of them all."""
    width = 2 * model["bandwidth"] ** 2
    nearest = squared.min(1)
    # Kernels are taken relative to the nearest one, so that the sum does not underflow far from the controls.
    exponents = np.maximum((nearest[:, None] - squared) / width, -60)
    total = np.exp(exponents) @ model["weights"]
    return np.sqrt(np.maximum(nearest - width * np.log(total), 0))


def _kernels(exemplars: np.ndarray, weights: np.ndarray, bandwidth: float) -> Arrays:
    shares = (weights / weights.sum()).astype(np.float32)
    return {"exemplars": exemplars, "weights": shares, "bandwidth": np.array([bandwidth], np.float32)}


def _fit_kde(cells: np.ndarray, outliers: float) -> Arrays:
    """The bandwidth with the highest held-out likelihood over five folds. Cells come well by well, so folds do too."""
    sample = evenly(cells, _TUNING_CELLS)
    bandwidths = np.geomspace(0.05, 3, 19)
    likelihood = np.zeros(len(bandwidths))
    for fold in np.array_split(np.arange(len(sample)), min(5, len(sample))):
        rest = np.delete(sample, fold, axis=0)
        squared = squared_distances(sample[fold], rest)
        inliers = max(1, round(len(fold) * (1 - outliers)))
        for index, bandwidth in enumerate(bandwidths):
            model = _kernels(rest, np.ones(len(rest)), bandwidth)
            usual = np.sort(_kernel_sum(model, squared))[:inliers]
            likelihood[index] -= np.mean(usual**2) / (2 * bandwidth**2) + cells.shape[1] * np.log(bandwidth)
    exemplars = evenly(cells, MOST_EXEMPLARS)
    return _kernels(exemplars, np.ones(len(exemplars)), bandwidths[likelihood.argmax()])


def _fit_svm(cells: np.ndarray, outliers: float) -> Arrays:
    """The narrowest kernel, on a logarithmic grid, that rejects at most twice `outliers` of held-out controls."""
    from sklearn.svm import OneClassSVM

    def gaussian(squared: np.ndarray, bandwidth: float) -> np.ndarray:
        return np.exp(squared / (-2 * bandwidth**2))

    def fit(squared: np.ndarray, bandwidth: float) -> OneClassSVM:
        return OneClassSVM(kernel="precomputed", nu=outliers).fit(gaussian(squared, bandwidth))

    sample = evenly(cells, _TUNING_CELLS)
    squared = squared_distances(sample, sample)
    half = len(sample) // 2
    training, held_out = squared[:half, :half], squared[half:, :half]
    median_distance = max(float(np.sqrt(np.median(squared))), 1e-3)
    for bandwidth in median_distance * np.geomspace(0.25, 4, 9):
        rejected = fit(training, bandwidth).predict(gaussian(held_out, bandwidth)) < 0
        if np.mean(rejected) <= 2 * outliers:
            break
    exemplars = evenly(cells, MOST_EXEMPLARS)
    svm = fit(squared_distances(exemplars, exemplars), bandwidth)
    return _kernels(exemplars[svm.support_], svm.dual_coef_[0], bandwidth)


METHODS = {
    "knn": Method(lambda cells, _: {"exemplars": evenly(cells, MOST_EXEMPLARS)}, _in_batches(_neighbours)),
    "mahalanobis": Method(lambda cells, _: {}, lambda _, cells: np.linalg.norm(cells, axis=1)),
    "kde": Method(_fit_kde, _in_batches(_kernel_sum)),
    "svm": Method(_fit_svm, _in_batches(_kernel_sum)),
    "simca": Method(
        fit=lambda cells, _: simca.fit_cleaned(cells),
        distance=lambda model, cells: simca.full_distance(model, cells) ** 0.5,
        whitens=False,
    ),
}
