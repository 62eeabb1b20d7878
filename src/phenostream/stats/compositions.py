"""Shares of classes: correcting them for a detector's errors, and comparing them between conditions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from phenostream.stats.proportions import wilson

_DRAWS = 4000
_FEWEST_VALIDATED = 5
"""Labelled objects that are needed of the focal class, and of the other classes together."""
_LEAST_SEPARATION = 0.3
"""How much more often a focal object than another must be called focal, for a correction to be made."""
_FOCAL, _OTHER, _NO_CELL = range(3)


@dataclass(frozen=True)
class ErrorRates:
    """How many objects are called [focal, other] for each one that truly is [focal, other]."""

    observed: np.ndarray
    draws: np.ndarray
    """(draw, 2, 2): the same rates, drawn from their posterior distribution given the validation counts."""

    @classmethod
    def of(cls, confusion: np.ndarray, focal: int, cells: list[int]) -> "ErrorRates | None":
        """From a detector's (labelled class, found class) counts, whose last row and column are the background.

        `focal` is the class whose share is wanted, and `cells` are all the classes that count towards the total.
        Returns None if the detector hardly tells the focal class from the others, or if either was not validated.
        """
        groups = np.full(len(confusion), _NO_CELL)
        groups[cells] = _OTHER
        groups[focal] = _FOCAL
        membership = np.eye(3)[groups]
        counts = membership.T @ confusion @ membership
        labelled = counts[:_NO_CELL].sum(1)
        false_positives = counts[_NO_CELL, :_NO_CELL]
        if labelled.min() < _FEWEST_VALIDATED:
            return None

        observed = counts[:_NO_CELL, :_NO_CELL] / labelled[:, None] + false_positives / labelled.sum()
        called_focal = observed[:, _FOCAL] / np.maximum(observed.sum(1), 1e-9)
        if called_focal[_FOCAL] - called_focal[_OTHER] < _LEAST_SEPARATION:
            return None

        # The halves are Jeffreys priors.
        rng = np.random.default_rng(0)
        call_draws = [rng.dirichlet(row + 0.5, _DRAWS)[:, :_NO_CELL] for row in counts[:_NO_CELL]]
        false_positive_draws = rng.gamma(false_positives + 0.5, size=(_DRAWS, 1, 2))
        return cls(observed, np.stack(call_draws, axis=1) + false_positive_draws / labelled.sum())


def _corrected(raw: float | np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The true share p that would be seen as `raw`, where what is seen is p × rates[0] + (1 − p) × rates[1]."""
    surplus = rates[..., 0] - np.asarray(raw)[..., None] * rates.sum(-1)
    return np.clip(-surplus[..., 1] / np.maximum(surplus[..., 0] - surplus[..., 1], 1e-9), 0, 1)


def effective_size(focal: np.ndarray, total: np.ndarray) -> float:
    """How many independent animals these pictures are worth (Korn and Graubard 1998). Never more than there are.

    `focal` and `total` have a count for each picture.
    """
    occupied = total > 0
    focal, total = focal[occupied], total[occupied]
    pictures = len(total)
    animals = total.sum()
    share = focal.sum() / animals
    if pictures < 2:
        return float(animals)
    variance = pictures / (pictures - 1) * np.sum((focal - share * total) ** 2) / animals**2
    # A variance from few pictures is itself uncertain.
    variance *= (stdtrit(pictures - 1, 0.975) / ndtri(0.975)) ** 2
    return float(min(animals, share * (1 - share) / variance) if variance > 0 else animals)


def estimate_share(focal: np.ndarray, total: np.ndarray, rates: ErrorRates | None) -> dict[str, Any]:
    """The focal class's share, from each picture's counts, corrected by `rates` if they are known.

    Returns a table's row: `focal` and `total` and, if anything was counted, `proportion`, `low`, `high` and the
    uncorrected `raw_proportion`. The 95% confidence interval covers both the sampling of pictures and the uncertainty
    of the rates.
    """
    counts = {"focal": int(focal.sum()), "total": int(total.sum())}
    if not counts["total"]:
        return counts
    raw = counts["focal"] / counts["total"]
    size = effective_size(focal, total)
    share = raw
    low, high = wilson(raw * size, size)
    if rates:
        raw_draws = np.random.default_rng(1).beta(raw * size + 0.5, (1 - raw) * size + 0.5, _DRAWS)
        share = float(_corrected(raw, rates.observed))
        low, high = np.quantile(_corrected(raw_draws, rates.draws), [0.025, 0.975])
    return counts | {"proportion": share, "low": min(low, share), "high": max(high, share), "raw_proportion": raw}


def compare_shares(one: np.ndarray, other: np.ndarray, column: int) -> dict[str, Any]:
    """Welch's t test on the log odds of the class in `column`. Each array holds (replicate, class) counts.

    Returns a table's row: each condition's replicates and mean share, and a `p_value` or a `note` on why there is none.
    """
    row: dict[str, Any] = {
        "replicates": len(one),
        "other_replicates": len(other),
        "share": np.mean(one[:, column] / one.sum(1)),
        "other_share": np.mean(other[:, column] / other.sum(1)),
    }
    if min(len(one), len(other)) < 2:
        return row | {"note": "not tested: each condition needs two replicates"}
    mean, variance = _mean_log_odds(one, column)
    other_mean, other_variance = _mean_log_odds(other, column)
    total_variance = variance + other_variance
    degrees = total_variance**2 / (variance**2 / (len(one) - 1) + other_variance**2 / (len(other) - 1))
    t = abs(mean - other_mean) / total_variance**0.5
    return row | {"p_value": float(2 * stdtr(degrees, -t))}


def _mean_log_odds(counts: np.ndarray, column: int) -> tuple[float, float]:
    """The mean over replicates, and the variance of that mean."""
    inside = counts[:, column] + 0.5
    outside = counts.sum(1) - counts[:, column] + 0.5
    log_odds = np.log(inside / outside)
    # Replicates that agree by chance are no more precise than their counts allow.
    counting_variance = np.mean(1 / inside + 1 / outside)
    return log_odds.mean(), max(log_odds.var(ddof=1), counting_variance) / len(log_odds)
