"""The `fitness` assay: the share of a focal class among competing animals (Palka et al. 2020)."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from phenostream.assays import Assay, Job, Progress, Recipe
from phenostream.assays.counting import plan, route
from phenostream.data.errors import InputError
from phenostream.data.objects import class_key
from phenostream.data.records import Record
from phenostream.files.sheets import samples
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.novelty import Novelty

if TYPE_CHECKING:
    from phenostream.assays.counting.summary import Summary, Tally

CROWD = 70
"""Animals in a picture, above which the paper's accuracy fell."""
_ESTIMATE = ["focal", "total", "proportion", "low", "high", "raw_proportion"]


@dataclass(frozen=True)
class Settings(route.Settings):
    focal: str = ""


def _focal(spec: DetectorSpec, wanted: str) -> int:
    if len(spec.cells) < 2:
        raise InputError("`fitness` needs a model with at least two classes")
    for name in spec.cells:
        if class_key(name) == class_key(wanted):
            return spec.classes.index(name)
    raise InputError(f"--focal {wanted} is not one of the model's classes: {', '.join(spec.cells)}")


def check(recipe: Recipe, sheet: samples.Sheet) -> None:
    plan.check(recipe, sheet)
    if recipe.models:
        _focal(DetectorSpec.of(recipe.models["model"]), recipe.settings.focal)


def _flags(summary: "Summary") -> list[str]:
    spec = summary.spec
    validated = spec.validation.get("most_objects", CROWD)
    usual = {
        name: float(np.median([tally.light[name] for tally in summary.measured] or [0]))
        for name in ("contrast", "unevenness")
    }

    def flags(tally: "Tally") -> str:
        outcome = tally.record.outcome
        raised = {
            "crowded": outcome.objects > min(max(CROWD, validated), 2 * validated),
            "overexposed": (outcome.saturation or 0) > 0.05,
            "dim": tally.light["contrast"] < (spec.contrast or usual["contrast"]) / 4,
            "unevenly lit": tally.light["unevenness"] > usual["unevenness"] + 0.3,
        }
        return "; ".join(name for name, is_raised in raised.items() if is_raised)

    return [flags(tally) if tally.record.key else "" for tally in summary.tallies]


def summarise(
    job: Job, records: list[Record], load: Callable, folder: Path, novelty: Novelty, progress: Progress
) -> None:
    import pandas as pd  # Workers have no use for these.

    from phenostream.assays.counting.summary import Summary
    from phenostream.report import static
    from phenostream.stats.compositions import ErrorRates, estimate_share

    summary = Summary.start(job, records, load, folder, progress)
    spec, settings = summary.spec, job.recipe.settings
    focal, cells = _focal(spec, settings.focal), [spec.classes.index(name) for name in spec.cells]
    # The error rates were measured at the model's own thresholds, and say nothing of another.
    confusion = spec.validation.get("confusion") if settings.threshold is None else None
    rates = ErrorRates.of(np.array(confusion), focal, cells) if confusion else None

    def estimate(tallies: list["Tally"]) -> dict[str, Any]:
        counts = np.array([(tally.whole[focal], tally.whole[cells].sum()) for tally in tallies], int).reshape(-1, 2)
        return estimate_share(counts[:, 0], counts[:, 1], rates)

    flags = _flags(summary)
    flagged = {tally.record.source.field: flag for tally, flag in zip(summary.tallies, flags, strict=True)}
    pictures = [
        {
            "field": t.record.source.field,
            "sample": t.sample.name,
            **estimate([t]),
            "flag": flagged[t.record.source.field],
        }
        | {"cut_by_border": (t.everything - t.whole)[cells].sum()}
        for t in summary.measured
    ]
    populations = []
    for sample, tallies in summary.by_sample().items():
        row = {"sample": sample.name, "condition": sample.condition, "pictures": len(tallies), **estimate(tallies)}
        row |= {"flagged": sum(bool(flagged[tally.record.source.field]) for tally in tallies), "start": sample.start}
        if sample.start and row["total"]:
            shares = np.array([row[name] for name in ("proportion", "low", "high")])
            with np.errstate(divide="ignore"):
                odds = (shares / (1 - shares) * (1 - sample.start) / sample.start) ** (1 / sample.generations)
            row |= dict(zip(("fitness", "fitness_low", "fitness_high"), odds, strict=True))
        populations.append(row)
    rest = ["pictures", "flagged", "condition", "start", "fitness", "fitness_low", "fitness_high"]
    tables = {
        "populations": pd.DataFrame(populations, columns=["sample", *_ESTIMATE, *rest]),
        "pictures": pd.DataFrame(pictures, columns=["field", "sample", *_ESTIMATE, "cut_by_border", "flag"]),
    }
    how = (
        f"Corrected with the error rates on {spec.validation['objects']} validation objects; 95% intervals."
        if rates
        else "Not corrected: the model has no usable error rates at this threshold. 95% intervals."
    )
    table, warned = tables["populations"], tables["pictures"].query("flag != ''")
    intervals = {
        row.sample: (row.proportion, row.low, row.high) for row in table.dropna(subset="proportion").itertuples()
    }
    sections = [
        static.section(f"Share of {spec.classes[focal]}", static.note(how), static.intervals(intervals)),
        static.section("Populations", static.table(table.replace("", np.nan).dropna(axis=1, how="all"))),
        static.section("Flagged pictures", static.table(warned[["field", "total", "flag"]])) if len(warned) else "",
    ]
    figures = {"populations": len(table), "corrected": bool(rates), "flagged_pictures": len(warned)}
    summary.finish(tables, figures, sections, flags)


ASSAY = Assay("fitness", Settings, route.ROUTE, check, summarise, samples.read_samples, plan.plan)
