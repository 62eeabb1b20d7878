"""Comparing conditions that were each measured once in every block, such as a donor."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special, stats


@dataclass(frozen=True)
class Quade:
    f: float
    degrees: tuple[int, int]
    p_value: float
    pairs: dict[tuple[int, int], tuple[float, float, float]]
    """By the two columns: the statistic, its p-value, and that after Holm's adjustment."""


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def quade(table: np.ndarray, normal: bool = False) -> Quade:
    """Quade's test on (block, condition). Pairs follow Student's t or, with `normal`, PMCMRplus's normal form."""
    blocks, groups = table.shape
    weighted = stats.rankdata(np.ptp(table, axis=1))[:, None] * (stats.rankdata(table, axis=1) - (groups + 1) / 2)
    sums = weighted.sum(0)
    total, between = float((weighted**2).sum()), float(sums @ sums) / blocks
    degrees = groups - 1, (blocks - 1) * (groups - 1)
    pairs = list(combinations(range(groups), 2))
    gaps = np.array([abs(sums[one] - sums[other]) for one, other in pairs])
    if not total:
        return Quade(0.0, degrees, 1.0, dict.fromkeys(pairs, (0.0, 1.0, 1.0)))
    # Blocks that agree in every rank and range leave no variance to test with. Chance alone then gives the p-values.
    alike = (weighted == weighted[0]).all()
    f = math.nan if alike else (blocks - 1) * between / (total - between)
    p_value = (1 / math.factorial(groups)) ** (blocks - 1) if alike else float(special.fdtrc(*degrees, f))
    if alike:
        statistics, p_values = np.full(len(pairs), np.nan), np.where(gaps, 0.5 ** (blocks - 1), 1)
    elif normal:
        variance = groups * (groups**2 - 1) * (2 * table.size + 1) / (18 * table.size * (table.size + 1))
        statistics = gaps / (blocks * (blocks + 1) / 2) / np.sqrt(variance)
        p_values = 2 * special.ndtr(-statistics)
    else:
        statistics = gaps / np.sqrt(2 * blocks * (total - between) / degrees[1])
        p_values = 2 * special.stdtr(degrees[1], -statistics)
    found = zip(statistics.tolist(), p_values.tolist(), holm(p_values).tolist(), strict=True)
    return Quade(f, degrees, p_value, dict(zip(pairs, found, strict=True)))
