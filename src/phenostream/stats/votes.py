"""Naive Bayes on each instance, then a majority vote with its uncertainty."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from phenostream.stats.proportions import wilson

_DRAWS = 2000


@dataclass(frozen=True)
class NaiveBayes:
    """A Gaussian naive Bayes classifier with equal priors. `means` and `variances` are (class, feature)."""

    classes: list[str]
    means: list[list[float]]
    variances: list[list[float]]

    @classmethod
    def fit(cls, samples: dict[str, list[np.ndarray]]) -> "NaiveBayes":
        """Each class has an (instance, feature) array for each sample. Every sample has the same weight."""
        means = []
        mean_squares = []
        for class_samples in samples.values():
            means.append(np.mean([sample.mean(0) for sample in class_samples], axis=0))
            mean_squares.append(np.mean([(sample**2).mean(0) for sample in class_samples], axis=0))
        variances = np.array(mean_squares) - np.array(means) ** 2
        smoothed_variances = variances + 0.01 * variances.mean(0) + 1e-9
        return cls(list(samples), np.array(means).tolist(), smoothed_variances.tolist())

    def predict(self, instances: np.ndarray) -> np.ndarray:
        """The name of the likeliest class for each row of an (instance, feature) array."""
        misfit = (instances[:, None] - self.means) ** 2 / self.variances + np.log(self.variances)
        return np.array(self.classes, object)[misfit.sum(2).argmin(1)]


@dataclass(frozen=True)
class Vote:
    """The commonest label, its `share` of all the `votes`, and that share's 95% confidence interval."""

    best: str
    votes: int
    share: float
    low: float
    high: float
    type_2_error: float | None

    @property
    def decides(self) -> bool:
        """Whether the whole confidence interval lies above one half."""
        return self.low > 0.5


def vote(labels: np.ndarray, in_time: bool) -> Vote:
    """A majority vote among the instances' labels.

    Instances that follow each other `in_time` are not independent, so their interval comes from a block bootstrap.
    """
    names, counts = np.unique(labels, return_counts=True)
    best = str(names[counts.argmax()])
    share = counts.max() / len(labels)
    if in_time:
        low, high = _block_interval(labels == best)
        return Vote(best, len(labels), share, low, high, None)
    low, high = wilson(counts.max(), len(labels))
    return Vote(best, len(labels), share, low, high, type_2_error(share, len(labels)))


def type_2_error(share: float, count: int) -> float | None:
    """The probability that `count` votes fail to show a majority (one-sided, at 5%), if `share` is the true one.

    Returns None for a share that is no majority.
    """
    if share <= 0.5:
        return None
    shortfall = ndtri(0.95) / 2 - (share - 0.5) * count**0.5
    deviation = max(share * (1 - share), 1e-12) ** 0.5
    return float(ndtr(shortfall / deviation))


def _block_interval(series: np.ndarray) -> tuple[float, float]:
    """A circular block bootstrap of the mean. It is never narrower than Wilson's interval for that many blocks."""
    count = len(series)
    length = _block_length(series)
    running_sums = np.cumsum(np.append(0, np.resize(series, count + length)))
    block_means = (running_sums[length:] - running_sums[:-length])[:count] / length
    blocks_per_draw = math.ceil(count / length)
    draws = np.random.default_rng(0).choice(block_means, (_DRAWS, blocks_per_draw)).mean(1)
    low, high = np.quantile(draws, [0.025, 0.975])
    wilson_low, wilson_high = wilson(series.mean() * count / length, count / length)
    return float(min(low, wilson_low)), float(max(high, wilson_high))


def _block_length(series: np.ndarray) -> int:
    """Twice the lag at which the autocorrelation falls to 0.2, within limits that the series' length sets."""
    count = len(series)
    power = np.abs(np.fft.rfft(series - series.mean(), 2 * count)) ** 2
    autocovariance = np.fft.irfft(power)[:count]
    lag = np.argmax(autocovariance <= 0.2 * autocovariance[0])
    shortest = np.ceil(count ** (1 / 3))
    longest = np.ceil(count / 4) + 1
    return int(np.clip(2 * lag, shortest, longest))
