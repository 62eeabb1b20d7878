"""Shares of classes: correcting them for a detector's errors, and comparing them between conditions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from phenostream.stats.proportions import wilson

_DRAWS = 4000
_LEAST_SEPARATION = 0.3


@dataclass(frozen=True)
class ErrorRates:
    """How many objects are called [focal, other] for each one that truly is [focal, other]."""

    observed: np.ndarray
    draws: np.ndarray
    """The same, drawn many times from what the validation counts leave possible."""

    @classmethod
    def of(cls, confusion: np.ndarray, focal: int, cells: list[int]) -> "ErrorRates | None":
        """From `evaluation.scores.confusion`. None if the two are hardly told apart, or one was not validated."""
        groups = np.full(len(confusion), 2)
        groups[cells], groups[focal] = 1, 0
        counts = np.eye(3)[groups].T @ confusion @ np.eye(3)[groups]
        true, false = counts[:2].sum(1), counts[2, :2]
        if true.min() < 5:
            return None
        observed = counts[:2, :2] / true[:, None] + false / true.sum()
        if np.subtract(*(observed[:, 0] / np.maximum(observed.sum(1), 1e-9))) < _LEAST_SEPARATION:
            return None
        rng = np.random.default_rng(0)
        called = np.stack([rng.dirichlet(row + 0.5, _DRAWS)[:, :2] for row in counts[:2]], axis=1)
        return cls(observed, called + rng.gamma(false + 0.5, size=(_DRAWS, 1, 2)) / true.sum())


def _corrected(raw: Any, rates: np.ndarray) -> np.ndarray:
    """The true share p that would be seen as `raw`, where what is seen is p × rates[0] + (1 − p) × rates[1]."""
    surplus = rates[..., 0] - np.asarray(raw)[..., None] * rates.sum(-1)
    return np.clip(-surplus[..., 1] / np.maximum(surplus[..., 0] - surplus[..., 1], 1e-9), 0, 1)


def effective_size(focal: np.ndarray, total: np.ndarray) -> float:
    """How many independent animals these pictures are worth (Korn and Graubard 1998). Never more than there are."""
    focal, total = focal[total > 0], total[total > 0]
    share, pictures = focal.sum() / total.sum(), len(total)
    if pictures < 2:
        return float(total.sum())
    variance = pictures / (pictures - 1) * np.sum((focal - share * total) ** 2) / total.sum() ** 2
    variance *= (stdtrit(pictures - 1, 0.975) / ndtri(0.975)) ** 2
    return float(min(total.sum(), share * (1 - share) / variance) if variance > 0 else total.sum())


def estimate_share(focal: np.ndarray, total: np.ndarray, rates: ErrorRates | None) -> dict[str, Any]:
    """From each picture's counts. The 95% interval holds the sampling of pictures and the uncertainty of the rates."""
    counts = {"focal": int(focal.sum()), "total": int(total.sum())}
    if not counts["total"]:
        return counts
    raw, size = counts["focal"] / counts["total"], effective_size(focal, total)
    share, (low, high) = raw, wilson(raw * size, size)
    if rates:
        sampled = np.random.default_rng(1).beta(raw * size + 0.5, (1 - raw) * size + 0.5, _DRAWS)
        share = float(_corrected(raw, rates.observed))
        low, high = np.quantile(_corrected(sampled, rates.draws), [0.025, 0.975])
    return counts | {"proportion": share, "low": min(low, share), "high": max(high, share), "raw_proportion": raw}


def compare_shares(one: np.ndarray, other: np.ndarray, column: int) -> dict[str, Any]:
    """Welch's t test on the log odds of one class. Each array is (replicate, class) counts."""
    row: dict[str, Any] = {"replicates": len(one), "other_replicates": len(other)}
    row["share"], row["other_share"] = (np.mean(each[:, column] / each.sum(1)) for each in (one, other))
    if min(len(one), len(other)) < 2:
        return row | {"note": "not tested: each condition needs two replicates"}
    means, variances = [], []
    for counts in (one, other):
        inside, outside = counts[:, column] + 0.5, counts.sum(1) - counts[:, column] + 0.5
        odds = np.log(inside / outside)
        means.append(odds.mean())
        # Replicates that agree by chance are no more precise than their counts allow.
        variances.append(max(odds.var(ddof=1), np.mean(1 / inside + 1 / outside)) / len(odds))
    degrees = sum(variances) ** 2 / (variances[0] ** 2 / (len(one) - 1) + variances[1] ** 2 / (len(other) - 1))
    return row | {"p_value": float(2 * stdtr(degrees, -abs(means[0] - means[1]) / sum(variances) ** 0.5))}
