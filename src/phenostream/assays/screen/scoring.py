"""Scoring every cell of a plate, and checking that the outcome bears out its controls."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from phenostream.assays.runs import Load
from phenostream.assays.screen import reference as normal
from phenostream.assays.screen.basis import ScoringBasis
from phenostream.assays.screen.hits import has_many_outliers
from phenostream.assays.screen.measures import DENSITY, is_large, least_shift
from phenostream.assays.screen.plate import FEWEST_CELLS_IN_A_WELL, Plate
from phenostream.assays.screen.reference import Reference
from phenostream.data.records import Record
from phenostream.stats.proportions import wilson
from phenostream.stats.trends import Trend

LARGEST_TREND = 0.6
"""In `effect`, across a whole plate."""
WIDEST_CONTROLS = 0.35
"""The largest standard deviation of the controls' effects. On a sound plate it is about 0.06."""


@dataclass(frozen=True)
class ScoredPlate:
    plate: Plate
    basis: ScoringBasis
    by_field: dict[str, np.ndarray]
    """By the name of each field that was scored: a score for each object, or NaN for one that is not usable."""
    trend: Trend | None = None
    """In `effect`. It is already taken out of the scores."""

    def of_field(self, record: Record) -> np.ndarray:
        return self.by_field.get(record.source.field, np.full(record.outcome.objects, np.nan, np.float32))

    def of_well(self, well: str) -> np.ndarray:
        """The scores of its usable cells."""
        scores = np.concatenate([np.empty(0, np.float32), *map(self.of_field, self.plate.scorable(well))])
        return scores[np.isfinite(scores)]

    def shifts(self, well: str) -> dict[str, float]:
        """For each measure that the well has, its log2 fold change from the controls."""
        levels = self.basis.populations.by_well[well]
        nulls = self.basis.reference.population if self.basis.reference else {}
        return {measure: levels[measure] - null.mean for measure, null in nulls.items() if measure in levels}


def score_plate(plate: Plate, basis: ScoringBasis, load: Load) -> ScoredPlate:
    """A control's cells are scored by a fit that did not see them. If the controls prove doubtful, none is scored."""
    reference = basis.reference
    if not reference:
        return ScoredPlate(plate, basis, {})
    by_field = {}
    for well in plate.wells:
        scorer = reference.held_out.get(well, reference.scorer)
        for record in plate.scorable(well):
            result = load(record.key)
            usable = result.objects.is_usable
            scores = by_field[record.source.field] = np.full(len(usable), np.nan, np.float32)
            if usable.any():
                scores[usable] = scorer.score(basis.profiles(well, result)[usable])
    scored = _without_trend(ScoredPlate(plate, basis, by_field), reference)
    doubt = _doubt(scored, reference)
    return ScoredPlate(plate, basis.refused(doubt), {}) if doubt else scored


def _without_trend(scored: ScoredPlate, reference: Reference) -> ScoredPlate:
    """Takes out what position does to the scores in ways other than brightness, such as by a tilted focal plane."""
    plate, basis = scored.plate, scored.basis
    effects = [
        reference.effect(scored.of_well(well))
        if plate.cells(well) >= FEWEST_CELLS_IN_A_WELL and well not in basis.left_out
        else np.nan
        for well in plate.wells
    ]
    trend = plate.layout.trend(np.array(effects), LARGEST_TREND)
    if not trend.terms:
        return scored
    # Scores are only ever lowered, since a mistaken trend that raised them would make false hits.
    trend = replace(trend, offsets=np.maximum(trend.offsets, 0))
    by_field = {
        record.source.field: scored.of_field(record) / np.float32(2**offset)
        for well, offset in zip(plate.wells, trend.offsets, strict=True)
        for record in plate.scorable(well)
    }
    even = ScoredPlate(plate, basis, by_field, trend)
    if basis.source != "controls":
        return even
    cutoff, null = normal.calibrate([even.of_well(well) for well in basis.controls], reference.control_outliers)
    return replace(even, basis=replace(basis, reference=replace(reference, cutoff=cutoff, null=null)))


def _doubt(scored: ScoredPlate, reference: Reference) -> str:
    """Why the controls cannot be trusted after all, or nothing."""
    plate, basis = scored.plate, scored.basis
    effects = [reference.effect(scored.of_well(well)) for well in basis.controls]
    if len(effects) > 1 and np.std(effects, ddof=1) > WIDEST_CONTROLS:
        return "its negative controls differ too much from each other"

    def changed(wells: Iterable[str]) -> list[bool]:
        return [_is_changed(scored, reference, well) for well in wells if plate.fields_seen(well)]

    positives = changed(name for name, well in plate.wells.items() if well.control == "positive")
    if any(positives) or not basis.controls:
        return ""
    # If most of the controls are wrong they agree with each other, and it is the samples that look strange.
    samples = changed(name for name, well in plate.wells.items() if not well.control)
    if positives and 2 * sum(samples) > len(samples):
        return "its negative controls look like its positive controls, and unlike most other wells"
    if basis.wrong_share > 1 / 3 and 2 * sum(samples) >= len(samples):
        return "over a third of its negative controls disagree with the rest, and the other wells do not settle it"
    library = changed(well for well in plate.layout.library if plate.wells[well].treatment)
    if basis.wrong_share >= 1 / 5 and 3 * sum(library) > 2 * len(library):
        return "its negative controls disagree, and most treatments are unlike the majority of them"
    return ""


def _is_changed(scored: ScoredPlate, reference: Reference, well: str) -> bool:
    """By enough to matter. This is no test."""
    shifts = scored.shifts(well)
    if shifts.pop(DENSITY, 0) <= -least_shift(DENSITY):
        return True
    scores = scored.of_well(well)
    if len(scores) < FEWEST_CELLS_IN_A_WELL:
        return False
    outliers = int((scores > reference.cutoff).sum())
    many = has_many_outliers(outliers / len(scores), wilson(outliers, len(scores))[0], reference.control_outliers)
    return bool(many) or any(is_large(measure, shift) for measure, shift in shifts.items())
