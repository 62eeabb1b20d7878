"""A trend over a plate, fitted so that neither hits nor wrong controls bend it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from phenostream.stats.replicates import MAD_TO_DEVIATION, robust_deviation

FEWEST_WELLS = 8
MOST_TERMS = 8
FALSE_TRENDS = 0.005
"""The chance that a plate with no trend is given one."""
_SHORTLIST = 4
"""How many of the most promising terms are fitted in full at each step."""
_INLYING = 3
"""A well further than this many standard deviations from the fit is an outlier."""
_REWEIGHTINGS = 12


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
    """The part of each well's value that is due to its position, and the names of the terms that describe it."""

    offsets: np.ndarray
    """For each well, in the values' unit. Their mean over the controls is zero."""
    terms: tuple[str, ...] = ()
    too_large: tuple[str, ...] = ()
    """The terms of a trend that was found, but not trusted to be the position's doing."""


def fit_trend(values: np.ndarray, groups: np.ndarray, controls: np.ndarray, terms: list[Term], largest: float) -> Trend:
    """A robust regression on position by forward selection: terms are added for as long as one is significant.

    `values` has a number or NaN for each well. Wells with the same number in `groups` are expected to be alike, and
    only differences within a group are evidence. `controls` masks the negative controls. A trend that spans more than
    `largest`, or a stripe of more than half that, is taken to be the treatments' doing, and is not returned. Neither
    is a trend that spans a sixth of `largest` or less.
    """
    no_trend = Trend(np.zeros(len(values)))
    usable = np.isfinite(values)
    group_sizes = np.bincount(groups[usable], minlength=groups.max(initial=0) + 1)
    usable &= group_sizes[groups] > 1
    if usable.sum() < FEWEST_WELLS or not controls[usable].any():
        return no_trend
    _, renumbered_groups = np.unique(groups[usable], return_inverse=True)
    wells = _Wells(values[usable], renumbered_groups, controls[usable])
    shapes = np.column_stack([term.shape for term in terms]).astype(float)

    chosen, slopes = _select_terms(wells, terms, shapes[usable], largest)
    offsets = shapes[:, chosen] @ slopes if chosen else no_trend.offsets
    names = tuple(terms[index].name for index in chosen)
    span = np.ptp(offsets)
    if span > largest:
        return Trend(no_trend.offsets, too_large=names)
    if span > largest / 6:
        return Trend(offsets - offsets[controls & usable].mean(), names)
    return no_trend


def _select_terms(
    wells: "_Wells", terms: list[Term], shapes: np.ndarray, largest: float
) -> tuple[list[int], np.ndarray]:
    """The indices of the significant terms, and their slopes. `shapes` is (well, term)."""
    chosen: list[int] = []
    rejected: list[int] = []
    fit = wells.fit(shapes[:, chosen])
    while len(chosen) + len(rejected) < MOST_TERMS:
        promise = wells.promise(shapes, chosen, fit)
        promise[chosen + rejected] = 0
        shortlist = np.argsort(-promise, kind="stable")[:_SHORTLIST].tolist()
        fits = {index: wells.fit(shapes[:, [*chosen, index]]) for index in shortlist if promise[index] > 0}
        best = min(fits, key=lambda index: fits[index].p_value, default=None)
        if best is None or fits[best].p_value > FALSE_TRENDS / len(terms):
            break
        candidate = fits[best]
        covered = shapes[:, best] > 0
        if terms[best].is_stripe and not _is_stripe(candidate.residuals[covered], candidate.slopes[-1], largest):
            rejected.append(best)
        else:
            chosen.append(best)
            fit = candidate
    return chosen, fit.slopes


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
        for _ in range(_REWEIGHTINGS):
            _, residuals, _ = self._least_squares(design, weights)
            weights = 1 / np.maximum(np.abs(residuals), tiny)

        # Such a fit passes through as many wells as it has parameters, and those say nothing of the noise.
        exactly_fitted = min(parameters, len(residuals) - 1)
        free_residuals = np.sort(np.abs(residuals))[exactly_fitted:]
        deviation_of_all = MAD_TO_DEVIATION * float(np.median(free_residuals))
        deviation = max(deviation_of_all, robust_deviation(residuals[self.controls]), tiny)
        inlying = np.abs(residuals) <= _INLYING * deviation

        slopes, residuals, centred = self._least_squares(design, inlying + 1e-9)
        degrees = int(inlying.sum()) - parameters
        if not design.shape[1] or degrees < 3:
            return _Fit(slopes, residuals, deviation, 1.0)
        deviation_of_inliers = float(np.sqrt(np.sum(residuals[inlying] ** 2) / degrees))
        deviation = max(deviation, deviation_of_inliers)
        last_term, earlier_terms = centred[inlying, -1:], centred[inlying, :-1]
        leverage = np.linalg.norm(_unexplained(last_term, earlier_terms))
        t = abs(slopes[-1]) * leverage / deviation
        return _Fit(slopes, residuals, deviation, 2 * float(stdtr(degrees, -t)))

    def promise(self, shapes: np.ndarray, chosen: list[int], fit: _Fit) -> np.ndarray:
        """How well each of the (well, term) `shapes` follows what `fit` left over. Zero if the layout cannot tell."""
        centred = self._centred(shapes, np.ones(len(self.values)))
        new = _unexplained(centred, centred[:, chosen])
        lengths = np.linalg.norm(new, axis=0)
        limit = _INLYING * fit.deviation
        residuals = np.clip(fit.residuals, -limit, limit)
        return np.abs(residuals @ new) / np.where(lengths > 1e-6, lengths, np.inf)

    def _centred(self, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each column less its weighted mean in each group."""
        sums = np.zeros((self.groups.max() + 1, columns.shape[1]))
        np.add.at(sums, self.groups, columns * weights[:, None])
        means = sums / np.bincount(self.groups, weights)[:, None]
        return columns - means[self.groups]

    def _least_squares(self, design: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The slopes, the residuals and the centred design, with a mean of its own for each group."""
        centred = self._centred(np.column_stack([design, self.values]), weights)
        design, values = centred[:, :-1], centred[:, -1]
        roots = np.sqrt(weights)
        slopes = np.linalg.lstsq(design * roots[:, None], values * roots)[0]
        return slopes, values - design @ slopes, design


def _unexplained(columns: np.ndarray, by: np.ndarray) -> np.ndarray:
    """The residuals of each of `columns` after a regression on the columns of `by`."""
    return columns - by @ np.linalg.lstsq(by, columns)[0]
