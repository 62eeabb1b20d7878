"""How far apart two samples are."""

from dataclasses import dataclass

import numpy as np
from scipy import special

DECILES = np.arange(1, 10) / 10


def common_language(x: np.ndarray, y: np.ndarray, ties: float = 0.5) -> float:
    """The probability that a random value of `x` is above a random one of `y`, where a tie counts as `ties`."""
    ordered = np.sort(y)
    below = np.searchsorted(ordered, x, "left").mean() / len(y)
    below_or_tied = np.searchsorted(ordered, x, "right").mean() / len(y)
    return float(below + ties * (below_or_tied - below))


def hedges_g(x: np.ndarray, y: np.ndarray, corrected: bool = True) -> tuple[float, float, float]:
    """The mean of `x` less that of `y` in pooled standard deviations, and the ends of its 95% confidence interval.

    Without the correction for small samples it is Cohen's d.
    """
    total = len(x) + len(y)
    sum_of_squares = (len(x) - 1) * x.var(ddof=1) + (len(y) - 1) * y.var(ddof=1)
    pooled_deviation = np.sqrt(sum_of_squares / (total - 2))
    correction = 1 - 3 / (4 * total - 9) if corrected else 1
    g = correction * (x.mean() - y.mean()) / pooled_deviation
    standard_error = correction * np.sqrt(total / (len(x) * len(y)) + g**2 / (2 * total))
    return _with_interval(g, standard_error, total - 2)


def paired_hedges_g(x: np.ndarray, y: np.ndarray, within: bool = True) -> tuple[float, float, float]:
    """The standardised mean of the differences `x − y`, and the ends of its 95% confidence interval.

    The unit is the standard deviation of the measurements or, without `within`, that of the differences.
    """
    count = len(x)
    differences = x - y
    correlation = np.corrcoef(x, y)[0, 1]
    variance_ratio = 2 * (1 - correlation) if within else 1
    correction = 1 - 3 / (4 * count - 5)
    g = correction * differences.mean() / differences.std(ddof=1)
    if within:
        g = g * np.sqrt(variance_ratio)
    standard_error = correction * np.sqrt((1 + g**2 / 2) / count * variance_ratio)
    return _with_interval(g, standard_error, 2 * count - 2)


def _with_interval(estimate: float, standard_error: float, degrees: int) -> tuple[float, float, float]:
    margin = float(special.stdtrit(degrees, 0.975) * standard_error)
    return float(estimate), float(estimate - margin), float(estimate + margin)


@dataclass(frozen=True)
class Shift:
    """Two samples compared quantile by quantile. Each array has a value for each quantile."""

    quantiles: np.ndarray
    first: np.ndarray
    second: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    """`low`, `high` and `p_value` are for the difference `first − second`."""


def harrell_davis_weights(count: int, quantiles: np.ndarray) -> np.ndarray:
    """(rank, quantile). A sorted sample times these gives quantiles that no single value makes jump."""
    edges = np.linspace(0, 1, count + 1)[:, None]
    return np.diff(special.betainc((count + 1) * quantiles, (count + 1) * (1 - quantiles), edges), axis=0)


def shift_function(x: np.ndarray, y: np.ndarray, quantiles: np.ndarray = DECILES, draws: int = 4000) -> Shift:
    """Harrell-Davis quantiles of both samples, with a 95% percentile bootstrap of their differences."""
    rng = np.random.default_rng(0)

    def estimates(values: np.ndarray) -> np.ndarray:
        """(1 + draws, quantile): for the sample itself, then for each resample."""
        count = len(values)
        weights = harrell_davis_weights(count, quantiles)
        resampled_ranks = np.sort(rng.integers(count, size=(draws, count), dtype=np.int32), axis=1)
        ranks = np.vstack([np.arange(count), resampled_ranks])
        # The weights depend on the size alone, so all draws are one matrix product.
        return np.sort(values)[ranks] @ weights

    first, second = estimates(x), estimates(y)
    differences = np.round(first[1:] - second[1:], 10)
    below = (differences < 0).mean(0) + (differences == 0).mean(0) / 2
    low, high = np.quantile(differences, [0.025, 0.975], axis=0)
    p_value = 2 * np.minimum(below, 1 - below)
    return Shift(quantiles, first[0], second[0], low, high, p_value)
