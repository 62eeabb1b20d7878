"""Testing wells against control wells. The well is the replicate: its cells share a history and are not independent."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

MOST_DEGREES = 7
"""Wells have heavier tails than a normal distribution, so more controls never make the test's tails lighter."""
MAD_TO_DEVIATION = 1.4826
"""A normal distribution's standard deviation, in median absolute deviations (MAD)."""
_NORMAL_IQR = 1.349
"""A normal distribution's interquartile range, in standard deviations."""
_MAD_EFFICIENCY = 0.37
"""The MAD of n normal values is as precise as the standard deviation of this share of them."""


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
        """From each control well's mean and number of cells, and the variance from cell to cell."""
        typical_cells = float(1 / np.mean(1 / cells))
        between = max(float(np.var(means, ddof=1)) - within / typical_cells, 0.0)
        return cls(float(np.mean(means)), between, max(within, 1e-12), len(means), typical_cells)

    @classmethod
    def fit_robustly(cls, means: np.ndarray, cells: np.ndarray, within: float) -> "Null":
        """As `fit`, from wells of which some are hits. `wells` becomes the number of controls that tell as much."""
        typical_cells = float(np.median(cells))
        between = max(robust_deviation(means) ** 2 - within / typical_cells, 0.0)
        effective_wells = max(2, int(_MAD_EFFICIENCY * len(means)))
        return cls(float(np.median(means)), between, max(within, 1e-12), effective_wells, typical_cells)

    def moderated(self, between: float, degrees: int) -> "Null":
        """With its variance drawn towards a prior one, which keeps a test on a few wells from being blind."""
        own_degrees = self.wells - 1
        pooled = (own_degrees * self.between + degrees * between) / (own_degrees + degrees)
        return replace(self, between=pooled, prior_degrees=degrees)

    def p_value(self, means: np.ndarray, cells: np.ndarray, most_degrees: int = MOST_DEGREES) -> float:
        """A one-sided t test of whether these wells' means are above the controls'.

        `means` and `cells` have a value for each well. A single well is tested as a new observation.
        """
        counted_cells = np.minimum(cells, 2 * self.cells)
        tested_variance = float(np.mean(self.between + self.within / counted_cells)) / len(means)
        control_variance = (self.between + self.within / self.cells) / self.wells
        t = (float(np.mean(means)) - self.mean) / (tested_variance + control_variance) ** 0.5
        degrees = min(self.wells - 1 + self.prior_degrees, most_degrees)
        return float(stdtr(degrees, -t))


def robust_deviation(values: np.ndarray) -> float:
    """The median absolute deviation, scaled to match the standard deviation of a normal sample."""
    return MAD_TO_DEVIATION * float(np.median(np.abs(values - np.median(values))))


def shortest_half(values: np.ndarray) -> tuple[float, float]:
    """A centre and a standard deviation from the half of three or more values that lie closest together."""
    ordered = np.sort(values)
    half = max((len(values) + 1) // 2, min(3, len(values) - 1))
    lengths = ordered[half - 1 :] - ordered[: len(values) - half + 1]
    first = int(lengths.argmin())
    centre = float(np.median(ordered[first : first + half]))
    return centre, float(lengths[first]) / _NORMAL_IQR


def stouffer(p_values: np.ndarray, weights: np.ndarray) -> float:
    """One p-value from independent one-sided ones, by the weighted sum of their z scores."""
    z = ndtri(np.clip(p_values, 1e-300, 1 - 1e-12))
    return float(ndtr(weights @ z / np.linalg.norm(weights)))


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    """P-values adjusted to control the false discovery rate (q-values), in the order in which they were given."""
    largest_first = np.argsort(p_values)[::-1]
    count = len(largest_first)
    ranks = np.arange(count, 0, -1)
    q_values = np.empty(count)
    q_values[largest_first] = np.minimum.accumulate(p_values[largest_first] * count / ranks)
    return np.minimum(q_values, 1)


def z_prime(negative: np.ndarray, positive: np.ndarray) -> float | None:
    """Zhang, Chung and Oldenburg's Z′, from a value for each control well. 1 is a perfect separation.

    Returns None without two wells of each kind, or if the two means are equal.
    """
    if min(len(negative), len(positive)) < 2 or positive.mean() == negative.mean():
        return None
    deviations = negative.std(ddof=1) + positive.std(ddof=1)
    separation = abs(positive.mean() - negative.mean())
    return float(1 - 3 * deviations / separation)
