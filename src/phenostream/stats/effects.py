"""How far apart two samples are."""

from dataclasses import dataclass

import numpy as np
from scipy import special

DECILES = np.arange(1, 10) / 10


def common_language(x: np.ndarray, y: np.ndarray, ties: float = 0.5) -> float:
    """The chance that a value of `x` is above one of `y`, where a tie counts as `ties`."""
    ordered = np.sort(y)
    below, not_above = (np.searchsorted(ordered, x, side).mean() / len(y) for side in ("left", "right"))
    return float(below + ties * (not_above - below))


def hedges_g(x: np.ndarray, y: np.ndarray, corrected: bool = True) -> tuple[float, float, float]:
    """With its 95% interval. Without the correction for small samples it is Cohen's d."""
    total = len(x) + len(y)
    pooled = np.sqrt(((len(x) - 1) * x.var(ddof=1) + (len(y) - 1) * y.var(ddof=1)) / (total - 2))
    correction = 1 - 3 / (4 * total - 9) if corrected else 1
    g = correction * (x.mean() - y.mean()) / pooled
    return _interval(g, correction * np.sqrt(total / (len(x) * len(y)) + g**2 / (2 * total)), total - 2)


def paired_hedges_g(x: np.ndarray, y: np.ndarray, within: bool = True) -> tuple[float, float, float]:
    """With its 95% interval. The unit is the spread of the measurements or, without `within`, of the differences."""
    count, unshared = len(x), 2 * (1 - np.corrcoef(x, y)[0, 1])
    correction = 1 - 3 / (4 * count - 5)
    g = correction * (x - y).mean() / (x - y).std(ddof=1) * (np.sqrt(unshared) if within else 1)
    return _interval(g, correction * np.sqrt((1 + g**2 / 2) / count * (unshared if within else 1)), 2 * count - 2)


def _interval(estimate: float, error: float, degrees: int) -> tuple[float, float, float]:
    reach = float(special.stdtrit(degrees, 0.975) * error)
    return float(estimate), float(estimate - reach), float(estimate + reach)


@dataclass(frozen=True)
class Shift:
    """Each array has a value for each quantile."""

    quantiles: np.ndarray
    first: np.ndarray
    second: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    """These three are for `first − second`."""


def harrell_davis_weights(count: int, quantiles: np.ndarray) -> np.ndarray:
    """(rank, quantile). A sorted sample times these gives quantiles that no single value makes jump."""
    edges = np.linspace(0, 1, count + 1)[:, None]
    return np.diff(special.betainc((count + 1) * quantiles, (count + 1) * (1 - quantiles), edges), axis=0)


def shift_function(x: np.ndarray, y: np.ndarray, quantiles: np.ndarray = DECILES, draws: int = 4000) -> Shift:
    """Harrell-Davis quantiles of both samples, with a 95% percentile bootstrap of their differences."""
    rng = np.random.default_rng(0)

    def estimates(values: np.ndarray) -> np.ndarray:
        """(1 + draws, quantile). The weights depend on the size alone, so all draws are one matrix product."""
        count = len(values)
        weights = harrell_davis_weights(count, quantiles)
        ranks = np.sort(rng.integers(count, size=(draws, count), dtype=np.int32), axis=1)
        return np.sort(values)[np.vstack([np.arange(count), ranks])] @ weights

    first, second = estimates(x), estimates(y)
    differences = np.round(first[1:] - second[1:], 10)
    below = (differences < 0).mean(0) + (differences == 0).mean(0) / 2
    low, high = np.quantile(differences, [0.025, 0.975], axis=0)
    return Shift(quantiles, first[0], second[0], low, high, 2 * np.minimum(below, 1 - below))
