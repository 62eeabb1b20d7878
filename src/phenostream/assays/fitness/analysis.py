"""The analysis of `fitness`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from phenostream.assays import Run
from phenostream.assays.counting.census import Census, Tally, take_census
from phenostream.assays.fitness import tables
from phenostream.assays.fitness.focal import focal_class
from phenostream.assays.fitness.settings import FitnessSettings
from phenostream.data.results import Part, Summary, Table
from phenostream.files.sheets.samples import Sample, Sheet
from phenostream.stats.compositions import ErrorRates, estimate_share

CROWD = 70
"""Animals in a picture, above which the paper's accuracy fell."""


def analyse(run: Run[FitnessSettings, Sheet]) -> Iterator[Part]:
    """The focal class's share in each picture and each population, corrected for the model's known errors."""
    census = yield from take_census(run)
    spec = census.spec
    focal = focal_class(spec, run.settings.focal)
    animals = [spec.classes.index(name) for name in spec.cells]
    # The error rates were measured at the model's own thresholds, and say nothing of another.
    confusion = spec.validation.get("confusion") if run.settings.threshold is None else None
    rates = ErrorRates.of(np.array(confusion), focal, animals) if confusion else None

    def estimate(tallies: list[Tally]) -> dict[str, Any]:
        focal_counts = np.array([tally.whole_counts[focal] for tally in tallies], int)
        totals = np.array([tally.whole_counts[animals].sum() for tally in tallies], int)
        return estimate_share(focal_counts, totals, rates)

    flags = _flags(census)
    pictures = [
        {
            "field": tally.record.source.field,
            "sample": tally.sample.name,
            **estimate([tally]),
            "cut_by_border": (tally.counts - tally.whole_counts)[animals].sum(),
            "flag": flags[tally.record.source.field],
        }
        for tally in census.tallies
    ]
    populations = []
    for sample, tallies in census.by_sample.items():
        share = estimate(tallies)
        flagged = sum(bool(flags[tally.record.source.field]) for tally in tallies)
        about = {"sample": sample.name, "condition": sample.condition, "start": sample.start}
        populations.append({**about, "pictures": len(tallies), "flagged": flagged, **share, **_fitness(sample, share)})

    yield Table(tables.FIELDS, census.fields.assign(flag=[flags.get(name, "") for name in census.fields["field"]]))
    yield Table.of(tables.POPULATIONS, populations)
    yield Table.of(tables.PICTURES, pictures)
    flagged_pictures = sum(map(bool, flags.values()))
    details = {
        "class_names": spec.classes,
        "focal_class": spec.classes[focal],
        "validation_objects": spec.validation["objects"] if rates else None,
    }
    figures = {"populations": len(populations), "corrected": bool(rates), "flagged_pictures": flagged_pictures}
    yield Summary(figures, census.notes, details)


def _fitness(sample: Sample, share: dict[str, Any]) -> dict[str, float]:
    """The focal class's odds over its odds at the start, for one generation, with the interval."""
    if not sample.start or not share["total"]:
        return {}
    shares = np.array([share["proportion"], share["low"], share["high"]])
    with np.errstate(divide="ignore"):
        odds_ratios = shares / (1 - shares) * (1 - sample.start) / sample.start
    return dict(zip(("fitness", "fitness_low", "fitness_high"), odds_ratios ** (1 / sample.generations), strict=True))


def _flags(census: Census) -> dict[str, str]:
    """By field, what makes its count doubtful."""
    spec = census.spec
    validated = spec.validation.get("most_objects", CROWD)
    most_objects = min(max(CROWD, validated), 2 * validated)
    usual_contrast = spec.contrast or np.median([tally.contrast for tally in census.tallies] or [0])
    usual_unevenness = np.median([tally.unevenness for tally in census.tallies] or [0])

    def flags(tally: Tally) -> str:
        outcome = tally.record.outcome
        raised = {
            "crowded": outcome.objects > most_objects,
            "overexposed": (outcome.saturation or 0) > 0.05,
            "dim": tally.contrast < usual_contrast / 4,
            "unevenly lit": tally.unevenness > usual_unevenness + 0.3,
        }
        return "; ".join(name for name, is_raised in raised.items() if is_raised)

    return {tally.record.source.field: flags(tally) for tally in census.tallies}
