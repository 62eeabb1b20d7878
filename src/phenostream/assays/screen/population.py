"""Each well's typical cell and its density, with the plate's position effects taken out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from phenostream.assays.screen import measures
from phenostream.assays.screen.measures import DENSITY, least_shift
from phenostream.assays.screen.plate import FEWEST_CELLS_IN_A_WELL, Plate
from phenostream.stats.replicates import Null
from phenostream.stats.trends import Trend

LARGEST_TREND = 1.5
"""Across a whole plate, as a multiple of a measure's `least_shift`."""
_DEVIATIONS_IN_LEAST_SHIFT = 3.3
_PRIOR_DEGREES = 5
"""What is known of untreated wells before a plate is seen, and how many wells that is worth."""


@dataclass(frozen=True)
class Populations:
    """The tables are (well, measure). `levels` is NaN where a well has too few cells for a measure."""

    levels: pd.DataFrame
    samples: pd.DataFrame
    """How many cells a level rests on; for the density, how many fields."""
    variances: dict[str, float]
    """Of a level that rests on one sample, in a typical control."""
    trends: dict[str, Trend]

    @classmethod
    def of(cls, plate: Plate) -> "Populations":
        described = [_describe(plate, well) for well in plate.wells]
        levels, samples, variances = (
            pd.DataFrame([{measure: each[part] for measure, each in well.items()} for well in described], plate.wells)
            for part in range(3)
        )
        usual = variances.loc[plate.usable_controls].median().fillna(variances.median())
        trends = {measure: _trend(plate, levels, measure) for measure in levels}
        for measure, trend in trends.items():
            levels[measure] -= trend.offsets
        return cls(levels, samples, usual.to_dict(), trends)

    @cached_property
    def by_well(self) -> dict[str, dict[str, float]]:
        """The levels that each well has. This is much quicker to look up than the table."""
        return {
            str(well): {str(measure): level for measure, level in levels.items() if np.isfinite(level)}
            for well, levels in self.levels.to_dict("index").items()
        }

    def nulls(self, controls: list[str]) -> dict[str, Null]:
        """How each measure varies among two or more control wells."""
        nulls = {}
        for measure, variance in self.variances.items():
            usual_deviation = least_shift(measure) / _DEVIATIONS_IN_LEAST_SHIFT
            own = Null.fit(*self._known(measure, controls), variance)
            nulls[measure] = own.moderated(usual_deviation**2, _PRIOR_DEGREES)
        return nulls

    def plate_nulls(self) -> dict[str, Null]:
        """How each measure varies among the bulk of all the plate's wells."""
        wells = list(self.levels.index)
        return {
            measure: Null.fit_robustly(*self._known(measure, wells), variance)
            for measure, variance in self.variances.items()
        }

    def gains(self, well: str, nuclei: str, usual_stain: float | None) -> dict[str, float]:
        """For each channel, the factor that undoes the well's position and, for the DNA, its own staining too."""
        row = self.levels.index.get_loc(well)
        gains = {
            nuclei if measure == measures.DNA else measure.removeprefix(measures.BRIGHTNESS): 2 ** -trend.offsets[row]
            for measure, trend in self.trends.items()
            if measure.startswith((measures.DNA, measures.BRIGHTNESS))
        }
        stain = self.by_well[well].get(measures.DNA)
        if stain is not None and usual_stain is not None:
            gains[nuclei] *= measures.stain_gain(stain, usual_stain)
        return gains

    def _known(self, measure: str, wells: list[str]) -> tuple[np.ndarray, np.ndarray]:
        levels = self.levels.loc[wells, measure].dropna()
        return levels.to_numpy(), self.samples.loc[levels.index, measure].to_numpy()


def _trend(plate: Plate, levels: pd.DataFrame, measure: str) -> Trend:
    largest = LARGEST_TREND * least_shift(measure)
    trend = plate.layout.trend(levels[measure].to_numpy(), largest)
    if not (trend.too_large and measure.startswith(measures.BRIGHTNESS)):
        return trend
    # What the DNA stain shows too is the light's doing, however strong.
    shared = _trend(plate, levels, measures.DNA).offsets
    whole = plate.layout.trend(levels[measure].to_numpy(), largest + np.ptp(shared))
    return whole if whole.terms and np.ptp(whole.offsets - shared) <= largest else trend


def _describe(plate: Plate, well: str) -> dict[str, tuple[float, float, float]]:
    """For each measure: its level, the samples that it rests on, and its variance for one sample."""
    fields, cells = plate.fields_seen(well), plate.cells(well)
    if not fields:
        return {}
    # Half a cell gives an empty well a logarithm. Counts are at least as variable as Poisson's.
    density = (cells + 0.5) / fields
    described = {DENSITY: (float(np.log2(density)), fields, 1 / (density * np.log(2) ** 2))}
    if cells < FEWEST_CELLS_IN_A_WELL:
        return described
    outcomes = [record.outcome for record in plate.scorable(well) if record.outcome.whole_cells]
    weights = [outcome.whole_cells for outcome in outcomes]
    for measure in outcomes[0].population:
        level, variance = np.average([outcome.population[measure] for outcome in outcomes], 0, weights)
        described[measure] = level, cells, variance
    return described
