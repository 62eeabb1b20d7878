"""Comparing conditions that were each measured once in every block, such as a donor."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special, stats


@dataclass(frozen=True)
class Quade:
    """The result of Quade's test: whether any conditions differ, and which pairs do."""

    f: float
    degrees: tuple[int, int]
    """The degrees of freedom of the F statistic's numerator and denominator."""
    p_value: float
    pairs: dict[tuple[int, int], tuple[float, float, float]]
    """For each pair of columns: the statistic, its p-value, and that p-value after Holm's adjustment."""


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values adjusted to control the family-wise error rate, in the order in which they were given."""
    order = np.argsort(p_values)
    tests_left = np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * tests_left)
    return np.minimum(adjusted, 1)


def quade(table: np.ndarray, normal: bool = False) -> Quade:
    """Quade's rank test on a (block, condition) table, with a comparison of every pair of conditions.

    The pairs' statistics follow Student's t or, with `normal`, the normal approximation of the R package PMCMRplus.
    """
    blocks, conditions = table.shape
    degrees = conditions - 1, (blocks - 1) * (conditions - 1)
    pairs = list(combinations(range(conditions), 2))

    # A block counts for more the wider its range is.
    block_weights = stats.rankdata(np.ptp(table, axis=1))
    centred_ranks = stats.rankdata(table, axis=1) - (conditions + 1) / 2
    scores = block_weights[:, None] * centred_ranks
    sums = scores.sum(0)
    total_squares = float((scores**2).sum())
    between_squares = float(sums @ sums) / blocks
    residual_squares = total_squares - between_squares
    if not total_squares:
        return Quade(0.0, degrees, 1.0, dict.fromkeys(pairs, (0.0, 1.0, 1.0)))

    gaps = np.array([abs(sums[one] - sums[other]) for one, other in pairs])
    if (scores == scores[0]).all():
        # Blocks that agree in every rank and range leave no variance to test with. The p-values are then the
        # probabilities of such agreement by chance.
        f = math.nan
        p_value = (1 / math.factorial(conditions)) ** (blocks - 1)
        statistics = np.full(len(pairs), np.nan)
        p_values = np.where(gaps, 0.5 ** (blocks - 1), 1)
    else:
        f = (blocks - 1) * between_squares / residual_squares
        p_value = float(special.fdtrc(*degrees, f))
        if normal:
            variance = conditions * (conditions**2 - 1) * (2 * table.size + 1) / (18 * table.size * (table.size + 1))
            statistics = gaps / (blocks * (blocks + 1) / 2) / np.sqrt(variance)
            p_values = 2 * special.ndtr(-statistics)
        else:
            statistics = gaps / np.sqrt(2 * blocks * residual_squares / degrees[1])
            p_values = 2 * special.stdtr(degrees[1], -statistics)
    comparisons = zip(statistics.tolist(), p_values.tolist(), holm(p_values).tolist(), strict=True)
    return Quade(f, degrees, p_value, dict(zip(pairs, comparisons, strict=True)))
