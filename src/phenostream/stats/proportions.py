"""Intervals for a share."""

import math

from scipy.special import ndtri


def wilson(successes: float, trials: float, confidence: float = 0.95) -> tuple[float, float]:
    """The ends of Wilson's score interval for a proportion. The counts may be effective ones, and so not whole."""
    z = float(ndtri((1 + confidence) / 2))
    centre = (successes + z**2 / 2) / (trials + z**2)
    binomial_variance = max(successes * (trials - successes), 0) / trials
    margin = z * math.sqrt(binomial_variance + z**2 / 4) / (trials + z**2)
    low = max(centre - margin, 0.0)
    high = min(centre + margin, 1.0)
    # Rounding must not leave the observed share outside its own interval.
    share = successes / trials
    return min(low, share), max(high, share)
