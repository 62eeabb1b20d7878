"""Finding the negative controls that are not: mislabelled, contaminated, partly dosed or dying.

Each is judged against the half of the controls that agree best, so that several wrong ones cannot vouch for each other.
"""

from collections.abc import Sequence

import numpy as np

from phenostream.assays.screen.measures import DENSITY, in_words, is_large, least_shift
from phenostream.assays.screen.population import Populations
from phenostream.assays.screen.reference import cross_fit
from phenostream.stages.novelty import Scorer, fit_scorer
from phenostream.stages.novelty.space import average_directions, column_quantiles
from phenostream.stats.distances import evenly
from phenostream.stats.proportions import wilson
from phenostream.stats.replicates import robust_deviation, shortest_half

_CELLS = 6000
"""About this many are enough to judge all the controls."""
_FOLDS = 4
_DEVIATIONS = 4
_CONFIDENCE = 0.99
_TAILS = ((1.0, 0.15), (1.5, 0.07))
"""A well is wrong if, beyond this multiple of an ordinary control's 95th percentile, it has this share of cells."""


def unlike_in_density(populations: Populations, controls: list[str]) -> dict[str, str]:
    """The controls whose number of cells is far from the others', each with the reason in words."""
    levels = populations.levels[DENSITY]
    centre = shortest_half(levels[controls].to_numpy())[0]
    # Wells lose cells more often than they gain them, so the denser controls may be right though they are fewer.
    denser = levels[controls][levels[controls] >= centre + least_shift(DENSITY)]
    if 3 * len(denser) > len(controls) or levels.median() > (centre + denser.median()) / 2:
        centre = denser.median()
    return _shifted(populations, controls, DENSITY, centre)


def unlike_in_phenotype(
    populations: Populations, names: Sequence[str], controls: dict[str, np.ndarray]
) -> dict[str, str]:
    """The controls whose cells, all or some, differ from the others'. `controls` holds (cell, feature) arrays."""
    strays: dict[str, str] = {}
    for measure in populations.levels.columns.drop(DENSITY):
        strays = _shifted(populations, list(controls), measure) | strays
    most = max(_CELLS // len(controls), 100)
    rest = {well: evenly(cells, most) for well, cells in controls.items() if well not in strays}
    if len(rest) > 2:
        strays |= _with_outliers(names, rest)
    return {well: strays[well] for well in controls if well in strays}


def _shifted(
    populations: Populations, controls: list[str], measure: str, centre: float | None = None
) -> dict[str, str]:
    levels = populations.levels.loc[controls, measure]
    commonest, between = shortest_half(levels.to_numpy())
    sampling = populations.variances[measure] / populations.samples.loc[controls, measure]
    shifts = levels - (commonest if centre is None else centre)
    deviations = np.sqrt(np.maximum(sampling, between**2))
    far = is_large(measure, shifts.to_numpy()) & (shifts.abs() > _DEVIATIONS * deviations)
    return {well: f"{in_words(measure)} {2**shift:.2g}x" for well, shift in shifts[far].items()}


def _with_outliers(names: Sequence[str], controls: dict[str, np.ndarray]) -> dict[str, str]:
    """A forward search: starting from the most alike half, wells are let in for as long as any looks ordinary."""
    accepted = _most_alike(names, controls)
    for _ in range(4):
        held_out, scores = cross_fit(names, {well: controls[well] for well in accepted}, _fit, _FOLDS)
        scorer = held_out[accepted[0]]
        scores |= {well: scorer.score(cells) for well, cells in controls.items() if well not in accepted}
        strays = _heavy_tailed(scores, accepted)
        ordinary = [well for well in controls if well not in strays]
        if not strays or ordinary == accepted or len(ordinary) < 2:
            break
        accepted = ordinary
    return strays


def _fit(names: Sequence[str], cells: np.ndarray) -> Scorer:
    """The quickest scorer, so that the same controls are trusted whichever the screen uses."""
    return fit_scorer("mahalanobis", names, cells, 0.05)


def _most_alike(names: Sequence[str], controls: dict[str, np.ndarray]) -> list[str]:
    """The half of the wells, and two at least, whose features' quantiles lie closest together."""
    cells = [average_directions(names, each)[1] for each in controls.values()]
    quantiles = np.nan_to_num([column_quantiles(each, [0.1, 0.5, 0.9]) for each in cells])
    spread = np.median(quantiles[:, 2] - quantiles[:, 0], axis=0)
    profiles = (quantiles / np.where(spread > 0, spread, np.inf)).reshape(len(cells), -1)
    # A phenotype shows in a few features, so the distance is the mean of the five largest differences.
    distances = np.array([np.sort(np.abs(profiles - profile))[:, -5:].mean(1) for profile in profiles])
    half = max(2, (len(cells) + 1) // 2)
    middle = np.sort(distances)[:, half - 1].argmin()
    nearest = np.argsort(distances[middle], kind="stable")[:half]
    return [well for index, well in enumerate(controls) if index in nearest]


def _heavy_tailed(scores: dict[str, np.ndarray], accepted: list[str]) -> dict[str, str]:
    cutoff = np.median([np.quantile(scores[well], 0.95) for well in accepted])
    usual_cells = sum(len(scores[well]) for well in accepted)
    strays = {}
    for multiple, least in _TAILS:
        beyond = {well: int((each > multiple * cutoff).sum()) for well, each in scores.items()}
        usual = np.array([beyond[well] / len(scores[well]) for well in accepted])
        usual_share = float(np.median(usual))
        limit = max(least, usual_share + _DEVIATIONS * robust_deviation(usual) * (len(usual) > 2))
        for well, count in beyond.items():
            cells = len(scores[well])
            if count >= limit * cells and _exceeds(count, cells, usual_share, usual_cells):
                strays[well] = f"{np.mean(scores[well] > cutoff):.0%} unusual cells"
    return strays


def _exceeds(count: int, cells: int, usual_share: float, usual_cells: int) -> bool:
    """Whether the two shares' confidence intervals are apart, so that the sampling of cells does not explain it."""
    return wilson(count, cells, _CONFIDENCE)[0] > wilson(usual_share * usual_cells, usual_cells, _CONFIDENCE)[1]
