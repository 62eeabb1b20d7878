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

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Method:
    fit: Callable[[np.ndarray, float], Arrays]
    """(whitened controls, the share of them expected to be outliers) to plain arrays."""
    distance: Callable[[Arrays, np.ndarray], np.ndarray]
    whitens: bool = True
    """If not, it is given cells that are only standardised."""


def _in_batches(distance: Callable[[Arrays, np.ndarray], np.ndarray]) -> Callable[[Arrays, np.ndarray], np.ndarray]:
    def batched(model: Arrays, cells: np.ndarray) -> np.ndarray:
        parts = np.array_split(cells, 1 + len(cells) // _BATCH)
        return np.concatenate([distance(model, squared_distances(part, model["exemplars"])) for part in parts])

    return batched


def _neighbours(model: Arrays, squared: np.ndarray) -> np.ndarray:
    count = min(NEIGHBOURS, squared.shape[1])
    squared.partition(count - 1, axis=1)
    return np.sqrt(np.sort(squared[:, :count]).mean(1))


def _kernel_sum(model: Arrays, squared: np.ndarray) -> np.ndarray:
    """The distance at which one Gaussian kernel has the value of the weighted sum of them all."""
    width = 2 * model["bandwidth"] ** 2
    nearest = squared.min(1)
    total = np.exp(np.maximum((nearest[:, None] - squared) / width, -60)) @ model["weights"]
    return np.sqrt(np.maximum(nearest - width * np.log(total), 0))


def _kernels(exemplars: np.ndarray, weights: np.ndarray, bandwidth: float) -> Arrays:
    shares = (weights / weights.sum()).astype(np.float32)
    return {"exemplars": exemplars, "weights": shares, "bandwidth": np.array([bandwidth], np.float32)}


def _fit_kde(cells: np.ndarray, outliers: float) -> Arrays:
    """The bandwidth with the highest held-out likelihood over five folds. Cells come well by well, so folds do too."""
    sample = evenly(cells, 1500)
    bandwidths = np.geomspace(0.05, 3, 19)
    likelihood = np.zeros(len(bandwidths))
    for fold in np.array_split(np.arange(len(sample)), min(5, len(sample))):
        rest = np.delete(sample, fold, axis=0)
        squared = squared_distances(sample[fold], rest)
        for index, bandwidth in enumerate(bandwidths):
            distances = np.sort(_kernel_sum(_kernels(rest, np.ones(len(rest)), bandwidth), squared))
            usual = distances[: max(1, round(len(fold) * (1 - outliers)))]
            likelihood[index] -= np.mean(usual**2) / (2 * bandwidth**2) + cells.shape[1] * np.log(bandwidth)
    exemplars = evenly(cells, MOST_EXEMPLARS)
    return _kernels(exemplars, np.ones(len(exemplars)), bandwidths[likelihood.argmax()])


def _fit_svm(cells: np.ndarray, outliers: float) -> Arrays:
    """The narrowest kernel, on a logarithmic grid, that rejects hardly more held-out controls than it should."""
    from sklearn.svm import OneClassSVM

    def machine(squared: np.ndarray, bandwidth: float) -> OneClassSVM:
        return OneClassSVM(kernel="precomputed", nu=outliers).fit(np.exp(squared / (-2 * bandwidth**2)))

    sample = evenly(cells, 1500)
    squared, half = squared_distances(sample, sample), len(sample) // 2
    for bandwidth in max(float(np.sqrt(np.median(squared))), 1e-3) * np.geomspace(0.25, 4, 9):
        held_out = np.exp(squared[half:, :half] / (-2 * bandwidth**2))
        if np.mean(machine(squared[:half, :half], bandwidth).predict(held_out) < 0) <= 2 * outliers:
            break
    exemplars = evenly(cells, MOST_EXEMPLARS)
    fitted = machine(squared_distances(exemplars, exemplars), bandwidth)
    return _kernels(exemplars[fitted.support_], fitted.dual_coef_[0], bandwidth)


METHODS = {
    "knn": Method(lambda cells, _: {"exemplars": evenly(cells, MOST_EXEMPLARS)}, _in_batches(_neighbours)),
    "mahalanobis": Method(lambda cells, _: {}, lambda _, cells: np.linalg.norm(cells, axis=1)),
    "kde": Method(_fit_kde, _in_batches(_kernel_sum)),
    "svm": Method(_fit_svm, _in_batches(_kernel_sum)),
    "simca": Method(
        lambda cells, _: simca.fit_cleaned(cells), lambda *given: simca.full_distance(*given) ** 0.5, False
    ),
}
