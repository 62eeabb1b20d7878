"""A trend over a plate, fitted so that neither hits nor wrong controls bend it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from phenostream.stats.replicates import robust_deviation

FEWEST_WELLS = 8
MOST_TERMS = 8
FALSE_TRENDS = 0.005
"""The chance that a plate with no trend is given one."""
_SHORTLIST = 4
_INLYING = 3
"""In standard deviations."""


@dataclass(frozen=True)
class Term:
    """One way in which values may depend on position."""

    name: str
    shape: np.ndarray
    """A number for each well."""
    is_stripe: bool = False
    """Whole rows or columns, which a few related treatments can mimic."""


@dataclass(frozen=True)
class Trend:
    offsets: np.ndarray
    """For each well, in the values' unit. Their mean over the controls is zero."""
    terms: tuple[str, ...] = ()
    too_large: tuple[str, ...] = ()
    """The terms of a trend that was found, but not trusted to be the position's doing."""


def fit_trend(values: np.ndarray, groups: np.ndarray, controls: np.ndarray, terms: list[Term], largest: float) -> Trend:
    """Adds terms one at a time, for as long as one is clearly there.

    `values` has a number or NaN for each well. Wells with the same number in `groups` are expected to be alike, and
    only differences within a group are evidence. `controls` masks the negative controls. A trend that spans more than
    `largest`, or a stripe of more than half that, is taken to be the treatments' doing, and is not returned. Neither
    is one too small to matter.
    """
    none = Trend(np.zeros(len(values)))
    known = np.isfinite(values)
    known &= np.bincount(groups[known], minlength=groups.max(initial=0) + 1)[groups] > 1
    if known.sum() < FEWEST_WELLS or not controls[known].any():
        return none
    wells = _Wells(values[known], np.unique(groups[known], return_inverse=True)[1], controls[known])
    shapes = np.column_stack([term.shape for term in terms]).astype(float)
    chosen: list[int] = []
    passed_over: list[int] = []
    fit = wells.fit(shapes[known][:, chosen])
    offsets = none.offsets
    while len(chosen) + len(passed_over) < MOST_TERMS:
        promise = wells.promise(shapes[known], chosen, fit)
        promise[chosen + passed_over] = 0
        shortlist = [int(index) for index in np.argsort(-promise, kind="stable")[:_SHORTLIST] if promise[index] > 0]
        fits = {index: wells.fit(shapes[known][:, [*chosen, index]]) for index in shortlist}
        best = min(fits, key=lambda index: fits[index].p_value, default=None)
        if best is None or fits[best].p_value > FALSE_TRENDS / len(terms):
            break
        step = fits[best].slopes[-1]
        if terms[best].is_stripe and not _is_stripe(fits[best].residuals[shapes[known, best] > 0], step, largest):
            passed_over.append(best)
            continue
        chosen.append(best)
        fit = fits[best]
        offsets = shapes[:, chosen] @ fit.slopes
    names = tuple(terms[index].name for index in chosen)
    if np.ptp(offsets) > largest:
        return Trend(none.offsets, too_large=names)
    return Trend(offsets - offsets[controls & known].mean(), names) if np.ptp(offsets) > largest / 6 else none


def _is_stripe(residuals: np.ndarray, step: float, largest: float) -> bool:
    """Whether a row or column is shifted modestly and as a whole. Half a column of hits is no stripe."""
    nearer_to_the_stripe = residuals / step > -0.5
    return abs(step) <= largest / 2 and nearer_to_the_stripe.mean() >= 0.8


@dataclass(frozen=True)
class _Fit:
    slopes: np.ndarray
    residuals: np.ndarray
    deviation: float
    p_value: float
    """Of the last slope."""


@dataclass(frozen=True)
class _Wells:
    values: np.ndarray
    groups: np.ndarray
    """Numbered from 0 without gaps."""
    controls: np.ndarray

    def fit(self, design: np.ndarray) -> _Fit:
        """Least absolute deviations find the outlying wells, and least squares on the rest give the slopes."""
        parameters = design.shape[1] + self.groups.max() + 1
        tiny = 1e-3 * float(np.ptp(self.values)) or 1.0
        weights = np.ones(len(self.values))
        for _ in range(12):
            residuals = self._least_squares(design, weights)[1]
            weights = 1 / np.maximum(np.abs(residuals), tiny)
        # Such a fit passes through as many wells as it has parameters, and those say nothing of the noise.
        free = np.sort(np.abs(residuals))[min(parameters, len(residuals) - 1) :]
        deviation = max(1.4826 * float(np.median(free)), robust_deviation(residuals[self.controls]), tiny)
        inlying = np.abs(residuals) <= _INLYING * deviation
        slopes, residuals, centred = self._least_squares(design, inlying + 1e-9)
        degrees = int(inlying.sum()) - parameters
        if not design.shape[1] or degrees < 3:
            return _Fit(slopes, residuals, deviation, 1.0)
        deviation = max(deviation, float(np.sqrt(np.sum(residuals[inlying] ** 2) / degrees)))
        leverage = np.linalg.norm(_unexplained(centred[inlying, -1:], centred[inlying, :-1]))
        t = abs(slopes[-1]) * leverage / deviation
        return _Fit(slopes, residuals, deviation, 2 * float(stdtr(degrees, -t)))

    def promise(self, shapes: np.ndarray, chosen: list[int], fit: _Fit) -> np.ndarray:
        """How well each of the (well, term) `shapes` follows what `fit` left over. Zero if the layout cannot tell."""
        centred = self._centred(shapes, np.ones(len(self.values)))
        new = _unexplained(centred, centred[:, chosen])
        lengths = np.linalg.norm(new, axis=0)
        limit = _INLYING * fit.deviation
        return np.abs(np.clip(fit.residuals, -limit, limit) @ new) / np.where(lengths > 1e-6, lengths, np.inf)

    def _centred(self, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each column less its weighted mean in each group."""
        sums = np.zeros((self.groups.max() + 1, columns.shape[1]))
        np.add.at(sums, self.groups, columns * weights[:, None])
        return columns - (sums / np.bincount(self.groups, weights)[:, None])[self.groups]

    def _least_squares(self, design: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The slopes, the residuals and the centred design, with a mean of its own for each group."""
        centred = self._centred(np.column_stack([design, self.values]), weights)
        design, values = centred[:, :-1], centred[:, -1]
        roots = np.sqrt(weights)
        slopes = np.linalg.lstsq(design * roots[:, None], values * roots)[0]
        return slopes, values - design @ slopes, design


def _unexplained(columns: np.ndarray, by: np.ndarray) -> np.ndarray:
    return columns - by @ np.linalg.lstsq(by, columns)[0]
