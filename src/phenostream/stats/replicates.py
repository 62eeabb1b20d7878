"""Testing wells against control wells. The well is the replicate: its cells share a history and are not independent."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

MOST_DEGREES = 7
"""Wells have heavier tails than a normal distribution, so more controls never make the test's tails lighter."""
_MADS_EFFICIENCY = 0.37


@dataclass(frozen=True)
class Null:
    """How a mean over a well's cells varies when nothing was done to the well."""

    mean: float
    between: float
    """The variance from well to well, beyond what sampling cells explains."""
    within: float
    """The variance from cell to cell."""
    wells: int
    cells: float
    """The harmonic mean of the cells in a well."""
    prior_degrees: int = 0
    """The degrees of freedom that `between` has from elsewhere than these wells."""

    @classmethod
    def fit(cls, means: np.ndarray, cells: np.ndarray, within: float) -> "Null":
        typical = float(1 / np.mean(1 / cells))
        between = max(float(np.var(means, ddof=1)) - within / typical, 0.0)
        return cls(float(np.mean(means)), between, max(within, 1e-12), len(means), typical)

    @classmethod
    def fit_robustly(cls, means: np.ndarray, cells: np.ndarray, within: float) -> "Null":
        """From wells of which some are hits. `wells` becomes the number of clean ones that would tell as much."""
        typical = float(np.median(cells))
        between = max(robust_deviation(means) ** 2 - within / typical, 0.0)
        worth = max(2, int(_MADS_EFFICIENCY * len(means)))
        return cls(float(np.median(means)), between, max(within, 1e-12), worth, typical)

    def moderated(self, between: float, degrees: int) -> "Null":
        """With its variance drawn towards a prior one, which keeps a test on a few wells from being blind."""
        own = self.wells - 1
        pooled = (own * self.between + degrees * between) / (own + degrees)
        return replace(self, between=pooled, prior_degrees=degrees)

    def p_value(self, means: np.ndarray, cells: np.ndarray, most_degrees: int = MOST_DEGREES) -> float:
        """One-sided, for the null that these wells are more of the same. One well is tested as a new observation."""
        variance = float(np.mean(self.between + self.within / np.minimum(cells, 2 * self.cells))) / len(means)
        variance += (self.between + self.within / self.cells) / self.wells
        t = (float(np.mean(means)) - self.mean) / variance**0.5
        return float(stdtr(min(self.wells - 1 + self.prior_degrees, most_degrees), -t))


def robust_deviation(values: np.ndarray) -> float:
    """The median absolute deviation, scaled to match the standard deviation of a normal sample."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def shortest_half(values: np.ndarray) -> tuple[float, float]:
    """A centre and a standard deviation from the half of three or more values that lie closest together."""
    ordered = np.sort(values)
    half = max((len(values) + 1) // 2, min(3, len(values) - 1))
    lengths = ordered[half - 1 :] - ordered[: len(values) - half + 1]
    first = int(lengths.argmin())
    return float(np.median(ordered[first : first + half])), float(lengths[first]) / 1.349


def stouffer(p_values: np.ndarray, weights: np.ndarray) -> float:
    """One p-value from independent one-sided ones."""
    z = ndtri(np.clip(p_values, 1e-300, 1 - 1e-12))
    return float(ndtr(weights @ z / np.linalg.norm(weights)))


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)[::-1]
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return np.minimum(q_values, 1)


def z_prime(negative: np.ndarray, positive: np.ndarray) -> float | None:
    """Zhang, Chung and Oldenburg's Z′. None without two wells of each kind."""
    if min(len(negative), len(positive)) < 2 or positive.mean() == negative.mean():
        return None
    return float(1 - 3 * (negative.std(ddof=1) + positive.std(ddof=1)) / abs(positive.mean() - negative.mean()))
