"""Intervals for a share."""

import math

from scipy.special import ndtri


def wilson(successes: float, trials: float, confidence: float = 0.95) -> tuple[float, float]:
    """Wilson's score interval. The counts may be effective ones, and so not whole."""
    z = float(ndtri((1 + confidence) / 2))
    centre = (successes + z**2 / 2) / (trials + z**2)
    reach = z * math.sqrt(max(successes * (trials - successes), 0) / trials + z**2 / 4) / (trials + z**2)
    share = successes / trials
    return min(max(centre - reach, 0.0), share), max(min(centre + reach, 1.0), share)
