"""A screen's outliers, grouped into phenotypes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenostream.assays.screen.plate import distinguishing
from phenostream.novelty import Scorer
from phenostream.novelty.clusters import directions, find_clusters
from phenostream.records import Record

MOST_CELLS = 100_000
"""Past this many outliers, each field gives an equal share of its own."""
COLUMNS = ["cluster", "cells", "in_controls", "top_wells", "features"]


@dataclass(frozen=True)
class Clusters:
    table: pd.DataFrame
    cells: pd.DataFrame
    typical: dict[int, list[tuple[Record, int, float]]]
    """For each cluster, some cells as (field, row, score)."""


class Outliers:
    def __init__(self, fields: int) -> None:
        self._share = max(1, MOST_CELLS // max(fields, 1))
        self._names: tuple[str, ...] = ()
        self._cells: list[tuple[Record, int, float, bool]] = []
        self._shifts: list[np.ndarray] = []

    def add(
        self, record: Record, rows: np.ndarray, scores: np.ndarray, features: np.ndarray, scorer: Scorer, control: bool
    ) -> None:
        rows = rows[:: -(-len(rows) // self._share)]
        names, shifts = scorer.shifts(features[rows])
        self._names = self._names or names
        if names == self._names:
            self._cells += [(record, row, float(scores[row]), control) for row in rows.tolist()]
            self._shifts.append(shifts.astype(np.float16))

    def cluster(self, shown: int) -> Clusters:
        shifts = np.concatenate(self._shifts).astype(np.float32) if self._cells else np.empty((0, 1), np.float32)
        numbers, likeness = find_clusters(directions(shifts)) if self._cells else (np.empty(0, int), np.empty(0))
        rows, typical = [], {}
        for number in range(1, numbers.max(initial=0) + 1):
            members = np.flatnonzero(numbers == number)
            cells = [self._cells[index] for index in members[np.argsort(-likeness[members], kind="stable")]]
            wells = Counter(f"{record.source.plate} {record.source.well}" for record, *_ in cells)
            features = distinguishing(dict(zip(self._names, np.median(shifts[members], axis=0).tolist(), strict=False)))
            rows.append(
                {
                    "cluster": number,
                    "cells": len(cells),
                    "in_controls": sum(control for *_, control in cells),
                    "top_wells": "; ".join(f"{well} ({count})" for well, count in wells.most_common(4)),
                    "features": "; ".join(f"{name} {shift:+.1f}" for name, shift in features),
                }
            )
            typical[number] = [cell[:3] for cell in cells[:shown]]
        listed = [(record.source.field, row + 1) for record, row, *_ in self._cells]
        table = pd.DataFrame(listed, columns=["field", "object"]).assign(cluster=numbers, likeness=likeness)
        return Clusters(pd.DataFrame(rows, columns=COLUMNS), table, typical)
