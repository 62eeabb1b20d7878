"""Which fields and cells the report shows."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby

import numpy as np
import pandas as pd

from phenostream.assays.runs import Load
from phenostream.assays.screen import pictures
from phenostream.assays.screen.pictures import Display
from phenostream.data.records import Record
from phenostream.data.results import Preview, Results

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
    """From each of a well's fields with its cells' scores."""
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
        """`picks` is by plate and well."""
        self._picks = picks
        self._load = lru_cache(maxsize=2 * CELLS_SHOWN)(load)

    def previews(self, wells: pd.DataFrame, clusters: dict[int, list[tuple[Record, int]]]) -> Iterator[Preview]:
        """In the groups `well-<row of wells>`, `controls-<plate>` and `cluster-<number>`; titled `field` or `cells`."""
        has_pick = [place in self._picks for place in zip(wells["Metadata_Plate"], wells["Metadata_Well"], strict=True)]
        pictured = wells[has_pick]
        shown = pictured.sort_values("rank", kind="stable").head(MOST_WELLS)
        side = int(np.clip(768 * (96 / max(len(shown), 1)) ** 0.4, 256, 768))
        displays = {}
        for plate, on_plate in shown.groupby("Metadata_Plate", sort=False):
            everyone = pictured[pictured["Metadata_Plate"] == plate]
            controls = everyone[(everyone["control"] == "negative") & ~everyone["left_out"] & (everyone["cells"] > 0)]
            usual = self._spread(plate, controls if len(controls) else everyone.sort_values("effect").head(CELLS_SHOWN))
            display = displays[plate] = self._display(usual)
            draw = lru_cache(maxsize=CELLS_SHOWN)(partial(self._colour, display))
            typical = [pick.typical for pick in usual if pick.typical] if len(controls) else []
            yield self._strip(f"controls-{plate}", typical, draw, display, legend=display.legend)
            for index, well in on_plate["Metadata_Well"].items():
                pick = self._picks[plate, well]
                key = pick.record.key
                field = pictures.outlined(draw(key), self._load(key).objects.labels, pick.kinds, side)
                yield Preview(f"well-{index}", field, "field", details={"file": pick.record.source.file})
                yield self._strip(f"well-{index}", pick.strangest, draw, display)
        for number, cells in clusters.items():
            crops = []
            for record, row in cells:
                display = displays.get(record.source.plate, display)
                crops.append(self._crop(self._colour(display, record.key), record.key, row, display))
            yield Preview(f"cluster-{number}", pictures.strip(crops), "cells", details={"count": len(crops)})

    def _spread(self, plate: str, wells: pd.DataFrame) -> list[Pick]:
        chosen = np.linspace(0, len(wells) - 1, min(len(wells), CELLS_SHOWN)).astype(int)
        return [self._picks[plate, well] for well in wells["Metadata_Well"].iloc[chosen]]

    def _display(self, usual: list[Pick]) -> Display:
        fullest = max(usual, key=lambda pick: pick.record.outcome.objects).record.outcome
        alike = [pick.record for pick in usual if pick.record.outcome.channels == fullest.channels]
        tops = [self._load(record.key).previews["tops"] for record in alike]
        return Display.of(fullest.channels, fullest.nuclei, tops, fullest.nucleus_diameter)

    def _colour(self, display: Display, key: str) -> np.ndarray:
        result = self._load(key)
        return pictures.colour(result.previews["thumbnails"], result.previews["tops"], result.outcome.channels, display)

    def _crop(self, picture: np.ndarray, key: str, row: int, display: Display) -> np.ndarray:
        cells = self._load(key).objects
        return pictures.crop(picture, cells.boxes[row], cells.shape[1], display)

    def _strip(
        self,
        group: str,
        cells: list[tuple[str, int, float]],
        draw: Callable[[str], np.ndarray],
        display: Display,
        **details: object,
    ) -> Preview:
        crops = [self._crop(draw(key), key, row, display) for key, row, _ in cells]
        scores = [round(score, 1) for *_, score in cells]
        return Preview(group, pictures.strip(crops), "cells", details={**details, "scores": scores})


def stored_pictures(results: Results) -> Iterator[tuple[str, object]]:
    """Each group of `Gallery.previews` as the page's script takes it: the details, and each picture as a data URL."""
    for group, previews in groupby(results.previews_of(), lambda preview: preview.group):
        shown: dict[str, object] = {}
        for preview in previews:
            url = f"data:image/jpeg;base64,{base64.b64encode(preview.image).decode()}" if preview.image else None
            shown |= {**preview.details, preview.title: url}
        yield group, shown
