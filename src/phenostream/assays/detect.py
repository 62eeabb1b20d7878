"""The `detect` assay: objects, and their counts and shares by class."""

from collections import defaultdict
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from phenostream.assays import Assay, Job, Progress
from phenostream.assays.counting import plan, route
from phenostream.data.records import Record
from phenostream.files.sheets import samples
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.novelty import Novelty

if TYPE_CHECKING:
    from phenostream.assays.counting.summary import Summary

MOST_CONDITIONS_IN_PAIRS = 12
"""Past this many, each condition is compared with the first only."""


def _class_rows(spec: DetectorSpec, counts: np.ndarray) -> list[dict[str, Any]]:
    roles = dict.fromkeys(spec.parts, "part") | dict.fromkeys(spec.not_cells, "not a cell")
    roles |= dict.fromkeys(spec.shown_apart, "apart")
    cells = sum(count for name, count in zip(spec.classes, counts, strict=True) if name not in roles)
    return [
        {"class": name, "role": roles.get(name, "cell"), "count": count}
        | {"share": count / cells if cells and name not in roles else np.nan}
        for name, count in zip(spec.classes, counts, strict=True)
    ]


def _comparisons(summary: "Summary") -> list[dict[str, Any]]:
    """Each class's share between conditions. A replicate's cells are pooled into one number, which is the unit."""
    from phenostream.stats.compositions import compare_shares
    from phenostream.stats.replicates import benjamini_hochberg

    spec = summary.spec
    cells = [spec.classes.index(name) for name in spec.cells]
    conditions: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(int))
    for sample, tallies in summary.by_sample().items():
        for tally in tallies:
            if sample.condition and tally.everything[cells].any():
                conditions[sample.condition][sample.replicate or f"sample {sample.name}"] += tally.everything[cells]
    counts = {name: np.array(list(replicates.values())) for name, replicates in conditions.items()}
    pairs = list(combinations(counts, 2))[: None if len(counts) <= MOST_CONDITIONS_IN_PAIRS else len(counts) - 1]
    rows: list[dict[str, Any]] = [
        {"class": name, "condition": one, "other": other, **compare_shares(counts[one], counts[other], column)}
        for one, other in pairs
        for column, name in enumerate(spec.cells if len(cells) > 1 else ())
    ]
    tested = [row for row in rows if "p_value" in row]
    for row, q_value in zip(tested, benjamini_hochberg(np.array([row["p_value"] for row in tested])), strict=True):
        row["q_value"] = q_value
    return rows


def summarise(
    job: Job, records: list[Record], load: Callable, folder: Path, novelty: Novelty, progress: Progress
) -> None:
    import pandas as pd  # Workers have no use for these.

    from phenostream.assays.counting.summary import Summary
    from phenostream.report import overlays, static

    summary = Summary.start(job, records, load, folder, progress)
    spec, by_class = summary.spec, ["class", "role", "count", "share"]
    nothing = np.zeros(len(spec.classes), int)
    counts = [
        {"field": tally.record.source.field, "sample": tally.sample.name, **row}
        for tally in summary.measured
        for row in _class_rows(spec, tally.everything)
    ]
    pooled = [
        {
            "sample": sample.name,
            "condition": sample.condition,
            "replicate": sample.replicate,
            "fields": len(tallies),
            **row,
        }
        for sample, tallies in summary.by_sample().items()
        if tallies
        for row in _class_rows(spec, sum((tally.everything for tally in tallies), nothing))
    ]
    compared = [
        "class",
        "condition",
        "other",
        "replicates",
        "other_replicates",
        "share",
        "other_share",
        "p_value",
        "q_value",
        "note",
    ]
    tables = {
        "counts": pd.DataFrame(counts, columns=["field", "sample", *by_class]),
        "shares": pd.DataFrame(pooled, columns=["sample", "condition", "replicate", "fields", *by_class]),
        "comparisons": pd.DataFrame(_comparisons(summary), columns=compared),
    }
    totals = pd.DataFrame(_class_rows(spec, sum((tally.everything for tally in summary.measured), nothing)))
    colours = dict(zip(spec.classes, overlays.colours(len(spec.classes)), strict=True))
    shares = tables["shares"].query("role == 'cell'").groupby("sample", sort=False)
    bars = {name: dict(zip(rows["class"], rows["count"], strict=True)) for name, rows in shares}
    sections = [
        static.section("Classes", static.table(totals)),
        static.section("Conditions, with replicates as the units", static.table(tables["comparisons"]))
        if len(tables["comparisons"])
        else "",
        static.section(
            "Samples", static.legend({n: colours[n] for n in spec.cells}), static.stacked_bars(bars, colours)
        ),
    ]
    figures = {"cells": int(totals.query("role == 'cell'")["count"].sum())}
    summary.finish(
        tables, figures | {"classes": dict(zip(spec.classes, totals["count"].tolist(), strict=True))}, sections
    )


ASSAY = Assay("detect", route.Settings, route.ROUTE, plan.check, summarise, samples.read_samples, plan.plan)
