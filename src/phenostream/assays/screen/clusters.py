"""A screen's outliers, grouped into phenotypes."""

from dataclasses import dataclass
from typing import IO

import numpy as np
import pandas as pd

from phenostream.assays.screen.tables import CLUSTERS
from phenostream.data.records import Record
from phenostream.stages.novelty import Scorer
from phenostream.stages.novelty.clusters import find_clusters
from phenostream.stats.distances import evenly

_DESCRIBED_BY = 10_000
"""Cells of a cluster, from which its features are taken."""


@dataclass(frozen=True)
class Clusters:
    """The phenotypes among a screen's outliers, numbered from 1."""

    table: pd.DataFrame
    """A row for each cluster, with the columns of `CLUSTERS`."""
    cells: pd.DataFrame
    """A row for each outlier: its `field` and `object`, its `cluster`, and its `likeness` to that cluster."""
    typical: dict[int, list[tuple[Record, int]]]
    """For each cluster, some cells as (field, row)."""


class Outliers:
    """Every outlier of the plates that have the first one's features. Their shifts wait in `scratch`, on disk."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._names: tuple[str, ...] = ()
        self._records: list[Record] = []
        self._in_control: list[bool] = []
        self._rows: list[np.ndarray] = []

    def add(self, record: Record, rows: np.ndarray, profiles: np.ndarray, scorer: Scorer, control: bool) -> None:
        """`rows` are a field's outliers among its (cell, feature) `profiles`."""
        names, shifts = scorer.shifts(profiles[rows])
        self._names = self._names or names
        if names == self._names:
            self._records.append(record)
            self._in_control.append(control)
            self._rows.append(rows)
            self._scratch.write(shifts.astype(np.float16).tobytes())

    def cluster(self, shown: int) -> Clusters:
        """Group the outliers that were added. `shown` is how many typical cells to name for each cluster."""
        if not self._records:
            cells = pd.DataFrame({"field": pd.Series(dtype=str), "object": 0, "cluster": 0, "likeness": 0.0})
            return Clusters(pd.DataFrame(columns=list(CLUSTERS.columns)), cells, {})
        self._scratch.flush()
        rows = np.concatenate(self._rows)
        field_of_cell = np.repeat(np.arange(len(self._rows)), [len(each) for each in self._rows])
        shifts = np.memmap(self._scratch, np.float16, "r", shape=(len(rows), len(self._names)))
        numbers, likeness = find_clusters(shifts)

        wells = pd.Series([f"{record.source.plate} {record.source.well}" for record in self._records])
        described = []
        typical = {}
        for number in range(1, numbers.max() + 1):
            members = np.flatnonzero(numbers == number)
            cells_by_field = pd.Series(np.bincount(field_of_cell[members], minlength=len(wells)))
            cells_by_well = cells_by_field[cells_by_field > 0].groupby(wells, sort=False).sum()
            sampled_shifts = shifts[evenly(members, _DESCRIBED_BY)].astype(np.float32)
            medians = np.median(sampled_shifts, axis=0)
            described.append(
                {
                    "cluster": number,
                    "cells": len(members),
                    "in_controls": cells_by_field[self._in_control].sum(),
                    "top_wells": "; ".join(f"{well} ({count})" for well, count in cells_by_well.nlargest(4).items()),
                    "features": distinguishing(dict(zip(self._names, medians.tolist(), strict=True))),
                }
            )
            by_likeness = np.argsort(-likeness[members], kind="stable")
            most_alike = members[by_likeness[:shown]]
            typical[number] = [(self._records[field_of_cell[cell]], int(rows[cell])) for cell in most_alike]

        field_names = pd.Series([record.source.field for record in self._records])
        fields = field_names.take(field_of_cell).reset_index(drop=True)
        cells = pd.DataFrame({"field": fields, "object": rows + 1, "cluster": numbers, "likeness": likeness})
        return Clusters(pd.DataFrame(described, columns=list(CLUSTERS.columns)), cells, typical)


def distinguishing(deviations: dict[str, float], count: int = 4) -> str:
    """The most shifted features with their shifts, one from each family, since those of a family move together."""
    families: dict[tuple[str, ...], str] = {}
    for name, shift in sorted(deviations.items(), key=lambda each: -abs(each[1])):
        compartment, kind, _, *qualifiers = name.split("_")
        first_channel = [] if kind == "AreaShape" else qualifiers[:1]
        family = (compartment, kind, *first_channel)
        families.setdefault(family, f"{name} {shift:+.1f}")
    return "; ".join(list(families.values())[:count])
