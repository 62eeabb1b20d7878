"""Naive Bayes on each instance, then a majority vote with its uncertainty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from phenostream.stats.proportions import wilson


@dataclass(frozen=True)
class NaiveBayes:
    """Gaussian, with equal priors."""

    classes: list[str]
    means: list[list[float]]
    variances: list[list[float]]

    @classmethod
    def fit(cls, samples: dict[str, list[np.ndarray]]) -> "NaiveBayes":
        """Each class has an (instance, feature) array for each sample. Every sample has the same weight."""
        means = np.array([np.mean([each.mean(0) for each in parts], axis=0) for parts in samples.values()])
        variances = (
            np.array([np.mean([(each**2).mean(0) for each in parts], axis=0) for parts in samples.values()]) - means**2
        )
        return cls(list(samples), means.tolist(), (variances + 0.01 * variances.mean(0) + 1e-9).tolist())

    def predict(self, instances: np.ndarray) -> np.ndarray:
        misfit = (instances[:, None] - self.means) ** 2 / self.variances + np.log(self.variances)
        return np.array(self.classes, object)[misfit.sum(2).argmin(1)]


@dataclass(frozen=True)
class Vote:
    best: str
    votes: int
    share: float
    low: float
    high: float
    type_2_error: float | None

    @property
    def decides(self) -> bool:
        return self.low > 0.5


def vote(labels: np.ndarray, in_time: bool) -> Vote:
    """Instances that follow each other `in_time` are not independent, and get a block bootstrap."""
    names, counts = np.unique(labels, return_counts=True)
    best, share = str(names[counts.argmax()]), counts.max() / len(labels)
    if in_time:
        return Vote(best, len(labels), share, *_block_interval(labels == best), None)
    return Vote(best, len(labels), share, *wilson(counts.max(), len(labels)), type_2_error(share, len(labels)))


def type_2_error(share: float, count: int) -> float | None:
    """Of a one-sided test at 5% against a share of one half, if this share is the true one."""
    if share <= 0.5:
        return None
    return float(ndtr((ndtri(0.95) / 2 - (share - 0.5) * count**0.5) / max(share * (1 - share), 1e-12) ** 0.5))


def _block_interval(series: np.ndarray) -> tuple[float, float]:
    """Circular blocks as long as the series' memory. It is never narrower than Wilson's for that many blocks."""
    count, centred = len(series), series - series.mean()
    memory = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * count)) ** 2)[:count]
    length = int(np.clip(2 * np.argmax(memory <= 0.2 * memory[0]), np.ceil(count ** (1 / 3)), np.ceil(count / 4) + 1))
    sums = np.cumsum(np.append(0, np.resize(series, count + length)))
    blocks = (sums[length:] - sums[:-length])[:count] / length
    draws = np.random.default_rng(0).choice(blocks, (2000, -(-count // length))).mean(1)
    (low, high), (least, most) = (
        np.quantile(draws, [0.025, 0.975]),
        wilson(series.mean() * count / length, count / length),
    )
    return float(min(low, least)), float(max(high, most))
