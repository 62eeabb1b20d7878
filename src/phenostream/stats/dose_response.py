"""The four-parameter logistic curve."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, stdtrit

FEWEST_DOSES = 4
_PARAMETERS = 4


@dataclass(frozen=True)
class Curve:
    """A fitted curve. The EC50 is in the doses' unit, and the two plateaus are in the responses'."""

    bottom: float
    """The response at dose 0. It lies above `top` where the response falls with the dose."""
    top: float
    hill: float
    ec50: float
    ec50_low: float
    ec50_high: float
    """A 95% profile-likelihood interval. An end that the data do not bound is 0 or infinity."""


def fit_curve(doses: np.ndarray, responses: np.ndarray) -> Curve | None:
    """A least-squares fit to one dose and one response for each well. Dose 0 is allowed.

    Returns None with fewer than `FEWEST_DOSES` different doses above 0, or fewer than five wells. The model is linear
    in its plateaus, so a grid over EC50 and Hill slope finds the optimum with no starting guess.
    """
    log_doses = np.log(doses[doses > 0])
    degrees = len(doses) - _PARAMETERS
    if len(np.unique(log_doses)) < FEWEST_DOSES or degrees < 1:
        return None
    levels, level_of_well, wells_at_level = np.unique(doses, return_inverse=True, return_counts=True)
    log_levels = np.log(np.maximum(levels, 1e-300))
    log_ec50s = np.linspace(log_doses.min() - 3, log_doses.max() + 3, 601)
    slopes = np.geomspace(0.3, 8, 41)

    # At each point of the grid, regress the responses on the curve's rise from 0 to 1, which is (EC50, slope, level).
    rise = expit(slopes[:, None] * (log_levels - log_ec50s[:, None, None]))
    mean_rise = rise @ wells_at_level / len(doses)
    rise -= mean_rise[..., None]
    centred = responses - responses.mean()
    covariance = rise @ np.bincount(level_of_well, centred)
    height = covariance / np.maximum(rise**2 @ wells_at_level, 1e-12)
    squared_error = np.maximum(centred @ centred - height * covariance, 0)
    best = np.unravel_index(squared_error.argmin(), squared_error.shape)
    best_ec50, best_slope = best

    # The interval ends at the first grid point on each side that fits significantly worse than the best.
    error_limit = squared_error[best] * (1 + stdtrit(degrees, 0.975) ** 2 / degrees)
    plausible = np.flatnonzero(squared_error.min(1) <= error_limit)
    below = plausible[0] - 1
    above = plausible[-1] + 1
    bottom = float(responses.mean() - height[best] * mean_rise[best])
    return Curve(
        bottom=bottom,
        top=bottom + float(height[best]),
        hill=float(slopes[best_slope]),
        ec50=float(np.exp(log_ec50s[best_ec50])),
        ec50_low=float(np.exp(log_ec50s[below])) if below >= 0 else 0.0,
        ec50_high=float(np.exp(log_ec50s[above])) if above < len(log_ec50s) else np.inf,
    )
