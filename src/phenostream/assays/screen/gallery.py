"""Which fields and cells the report shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from phenostream.assays.screen.plate import Load
from phenostream.data.records import Record
from phenostream.report import pictures

CLUSTER_CELLS_SHOWN = 12
CELLS_SHOWN = 8
MOST_WELLS = 1536
"""Wells past this many, by rank, have no pictures, so that the report still opens quickly."""


@dataclass(frozen=True)
class Pick:
    """One well's field with the most cells, and cells as (key of the field, row, score)."""

    record: Record
    kinds: np.ndarray
    """For each object of that field: 0 not scored, 1 normal, 2 outlier."""
    strangest: list[tuple[str, int, float]]
    typical: tuple[str, int, float] | None


def pick_cells(scored: list[tuple[Record, np.ndarray]], cutoff: float) -> Pick | None:
    if not scored:
        return None
    record, scores = max(scored, key=lambda each: (each[0].is_scorable, each[0].qc == "pass", len(each[1])))
    cells = [
        (each.key, int(row), float(values[row]))
        for each, values in scored
        for row in np.argsort(-values)[:CELLS_SHOWN]
        if np.isfinite(values[row])
    ]
    order = np.argsort(scores)[: np.isfinite(scores).sum()]
    middle = int(order[len(order) // 3]) if len(order) else None
    return Pick(
        record,
        np.isfinite(scores).astype(np.uint8) + (scores > cutoff),
        sorted(cells, key=lambda cell: -cell[2])[:CELLS_SHOWN],
        None if middle is None else (record.key, middle, float(scores[middle])),
    )


class Gallery:
    def __init__(self, picks: dict[tuple[str, str], Pick], load: Load) -> None:
        self._picks = picks
        self._load = lru_cache(maxsize=2 * CELLS_SHOWN)(load)

    def draw(
        self, wells: pd.DataFrame, clusters: dict[int, list[tuple[Record, int]]]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Named `well-<row of wells>`, `controls-<plate>` and `cluster-<number>`. A plate has one brightness scale."""
        looks = {}
        has_pick = [place in self._picks for place in zip(wells["Metadata_Plate"], wells["Metadata_Well"], strict=True)]
        pictured = wells[has_pick]
        shown = pictured.sort_values("rank", kind="stable").head(MOST_WELLS)
        side = int(np.clip(768 * (96 / max(len(shown), 1)) ** 0.4, 256, 768))
        for plate, on_plate in shown.groupby("Metadata_Plate", sort=False):
            everyone = pictured[pictured["Metadata_Plate"] == plate]
            controls = everyone[(everyone["control"] == "negative") & ~everyone["left_out"] & (everyone["cells"] > 0)]
            usual = self._spread(plate, controls if len(controls) else everyone.sort_values("effect").head(CELLS_SHOWN))
            model = max(usual, key=lambda pick: pick.record.outcome.objects).record.outcome
            alike = [self._load(p.record.key) for p in usual if p.record.outcome.channels == model.channels]
            looks[plate] = look = pictures.Look.of(
                model.channels, model.nuclei, [each.preview_tops for each in alike], model.nucleus_diameter
            )
            draw = lru_cache(maxsize=CELLS_SHOWN)(lambda key, look=look: self._colour(key, look))
            typical = [pick.typical for pick in usual if pick.typical] if len(controls) else []
            yield f"controls-{plate}", {"legend": look.legend, **self._strip(typical, draw, look)}
            for index, well in on_plate["Metadata_Well"].items():
                pick = self._picks[plate, well]
                field = pictures.outlined(draw(pick.record.key), self._load(pick.record.key).mask, pick.kinds, side)
                yield (
                    f"well-{index}",
                    {"file": pick.record.source.file, "field": field, **self._strip(pick.strangest, draw, look)},
                )

        for number, cells in clusters.items():
            crops = []
            for record, row in cells:
                look = looks.get(record.source.plate, look)
                box, width = self._load(record.key).boxes[row], record.outcome.width or 1
                crops.append(pictures.crop(self._colour(record.key, look), box, width, look))
            yield f"cluster-{number}", {"cells": pictures.strip(crops), "count": len(crops)}

    def _spread(self, plate: str, wells: pd.DataFrame) -> list[Pick]:
        chosen = np.linspace(0, len(wells) - 1, min(len(wells), CELLS_SHOWN)).astype(int)
        return [self._picks[plate, well] for well in wells["Metadata_Well"].iloc[chosen]]

    def _colour(self, key: str, look: pictures.Look) -> np.ndarray:
        measured = self._load(key)
        return pictures.colour(measured.preview, measured.preview_tops, measured.outcome.channels, look)

    def _strip(self, cells: list[tuple[str, int, float]], draw: Any, look: pictures.Look) -> dict[str, Any]:
        crops = [
            pictures.crop(draw(key), self._load(key).boxes[row], self._load(key).outcome.width or 1, look)
            for key, row, _ in cells
        ]
        return {"cells": pictures.strip(crops), "scores": [round(score, 1) for *_, score in cells]}
