"""The analysis of `detect`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from phenostream.assays import Run
from phenostream.assays.counting.census import Census, Tally, take_census
from phenostream.assays.counting.settings import CountingSettings
from phenostream.assays.detect import tables
from phenostream.data.results import Part, Summary, Table
from phenostream.files.sheets.samples import Sheet
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stats.compositions import compare_shares
from phenostream.stats.replicates import benjamini_hochberg

MOST_CONDITIONS_IN_PAIRS = 12
"""Past this many, each condition is compared with the first only."""


def analyse(run: Run[CountingSettings, Sheet]) -> Iterator[Part]:
    """Counts by field, shares by sample, and comparisons between conditions."""
    census = yield from take_census(run)
    spec = census.spec
    by_field = [
        {"field": tally.record.source.field, "sample": tally.sample.name, **row}
        for tally in census.tallies
        for row in _class_rows(spec, [tally])
    ]
    by_sample = [
        {"sample": sample.name, "condition": sample.condition, "replicate": sample.replicate, "fields": len(tallies)}
        | row
        for sample, tallies in census.by_sample.items()
        if tallies
        for row in _class_rows(spec, tallies)
    ]
    yield Table(tables.FIELDS, census.fields)
    yield Table.of(tables.COUNTS, by_field)
    yield Table.of(tables.SHARES, by_sample)
    yield Table.of(tables.COMPARISONS, _comparisons(census))
    totals = {row["class"]: row["count"] for row in _class_rows(spec, census.tallies)}
    figures = {"cells": sum(totals[name] for name in spec.cells), "classes": totals}
    yield Summary(figures, census.notes, {"class_names": spec.classes})


def _class_rows(spec: DetectorSpec, tallies: list[Tally]) -> list[dict[str, Any]]:
    """A row for each class, over these fields. Only cells have a share."""
    totals = sum((tally.counts for tally in tallies), np.zeros(len(spec.classes), int))
    counts = dict(zip(spec.classes, totals.tolist(), strict=True))
    roles = dict.fromkeys(spec.parts, "part") | dict.fromkeys(spec.not_cells, "not a cell")
    roles |= dict.fromkeys(spec.shown_apart, "apart")
    cells = sum(counts[name] for name in spec.cells)
    shares = {name: counts[name] / cells for name in spec.cells if cells}
    return [
        {"class": name, "role": roles.get(name, "cell"), "count": count, "share": shares.get(name, np.nan)}
        for name, count in counts.items()
    ]


def _counts_by_condition(census: Census) -> dict[str, np.ndarray]:
    """(replicate, class of cell). A replicate's cells are pooled, since the replicate is the unit."""
    cell_classes = [census.spec.classes.index(name) for name in census.spec.cells]
    conditions: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for sample, tallies in census.by_sample.items():
        replicate = sample.replicate or f"sample {sample.name}"
        for counts in (tally.counts[cell_classes] for tally in tallies):
            if sample.condition and counts.any():
                replicates = conditions[sample.condition]
                replicates[replicate] = replicates.get(replicate, 0) + counts
    return {name: np.array(list(replicates.values())) for name, replicates in conditions.items()}


def _comparisons(census: Census) -> list[dict[str, Any]]:
    """Each class's share between conditions."""
    if len(census.spec.cells) < 2:
        return []
    counts = _counts_by_condition(census)
    pairs = list(combinations(counts, 2))
    if len(counts) > MOST_CONDITIONS_IN_PAIRS:
        pairs = pairs[: len(counts) - 1]
    rows: list[dict[str, Any]] = [
        {"class": name, "condition": one, "other": other, **compare_shares(counts[one], counts[other], column)}
        for one, other in pairs
        for column, name in enumerate(census.spec.cells)
    ]
    tested = [row for row in rows if "p_value" in row]
    for row, q_value in zip(tested, benjamini_hochberg(np.array([row["p_value"] for row in tested])), strict=True):
        row["q_value"] = q_value
    return rows
