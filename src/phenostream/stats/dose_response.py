"""The four-parameter logistic curve."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, stdtrit

FEWEST_DOSES = 4


@dataclass(frozen=True)
class Curve:
    bottom: float
    top: float
    hill: float
    ec50: float
    ec50_low: float
    ec50_high: float
    """A 95% profile-likelihood interval. An end that the data do not bound is 0 or infinity."""


def fit_curve(doses: np.ndarray, responses: np.ndarray) -> Curve | None:
    """Least squares, with one point a well; dose 0 is allowed. None with too few doses.

    The plateaus are linear in the model, so a grid over EC50 and slope finds the optimum with no starting guess.
    """
    given = np.log(doses[doses > 0])
    if len(np.unique(given)) < FEWEST_DOSES or len(doses) < 5:
        return None
    levels, group, counts = np.unique(doses, return_inverse=True, return_counts=True)
    midpoints, slopes = np.linspace(given.min() - 3, given.max() + 3, 601), np.geomspace(0.3, 8, 41)
    logs = np.log(np.maximum(levels, 1e-300))
    rise = expit(slopes[:, None] * (logs - midpoints[:, None, None]))
    mean_rise = rise @ counts / len(doses)
    rise -= mean_rise[..., None]
    centred = responses - responses.mean()
    covariance = rise @ np.bincount(group, centred)
    height = covariance / np.maximum(rise**2 @ counts, 1e-12)
    error = np.maximum(centred @ centred - height * covariance, 0)
    best = np.unravel_index(error.argmin(), error.shape)

    spare = len(doses) - 4
    plausible = np.flatnonzero(error.min(1) <= error[best] * (1 + stdtrit(spare, 0.975) ** 2 / spare))
    bottom = float(responses.mean() - height[best] * mean_rise[best])
    return Curve(
        bottom=bottom,
        top=bottom + float(height[best]),
        hill=float(slopes[best[1]]),
        ec50=float(np.exp(midpoints[best[0]])),
        ec50_low=float(np.exp(midpoints[plausible[0] - 1])) if plausible[0] else 0.0,
        ec50_high=float(np.exp(midpoints[plausible[-1] + 1])) if plausible[-1] + 1 < len(midpoints) else np.inf,
    )
