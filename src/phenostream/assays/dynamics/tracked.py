"""A movie's cells, linked into tracks."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from phenostream.assays.dynamics.route import Frame
from phenostream.data.records import Record
from phenostream.files.sheets.samples import Sample
from phenostream.stages.tracking import tracks
from phenostream.stages.tracking.linking import link_tracks
from phenostream.stages.tracking.roughness import PERCENTILES
from phenostream.stages.tracking.steadying import steadied

GRADIENTS = [f"gradient_{percentile}" for percentile in PERCENTILES]
DESCRIPTORS = ["area", *GRADIENTS]
BOX = ["x0", "y0", "x1", "y1"]
Load = Callable[[str], Frame]


@dataclass(frozen=True, eq=False)
class Tracked:
    name: str
    sample: Sample
    frames: dict[int, Record]
    """Those that were read."""
    length: int
    interval: float
    cells: pd.DataFrame
    """In order of track and frame."""

    @property
    def missing(self) -> list[int]:
        return [frame for frame in range(self.length) if frame not in self.frames]

    @property
    def free(self) -> pd.DataFrame:
        """The descriptors of the cells that are whole and alone."""
        return self.cells.loc[~(self.cells["clustered"] | self.cells["on_border"]), DESCRIPTORS]


def track_movie(name: str, sample: Sample, records: dict[int, Record], load: Load) -> Tracked:
    frames = {number: record for number, record in records.items() if record.key}
    parts = [np.empty((0, 13 + len(GRADIENTS)))]
    for number, record in frames.items():
        seen = load(record.key)
        counted = np.full(len(seen.boxes), number), np.arange(1, len(seen.boxes) + 1)
        parts.append(
            np.column_stack(
                [
                    *counted,
                    seen.centres,
                    seen.pixels,
                    seen.on_border,
                    seen.touching,
                    seen.confidence,
                    seen.boxes,
                    seen.roughness,
                ]
            )
        )
    columns = [
        "frame",
        "object",
        "x",
        "y",
        "pixels",
        "on_border",
        "clustered",
        "confidence",
        *BOX,
        *GRADIENTS,
        "steepest",
    ]
    cells = pd.DataFrame(np.concatenate(parts), columns=columns)
    cells = cells.astype({"frame": "int32", "object": "int32", "on_border": bool, "clustered": bool})
    outcome = next(iter((frames or records).values())).outcome
    micron, interval = outcome.pixel_size_um or np.nan, outcome.interval_s or np.nan
    cells["track"] = link_tracks(cells["frame"].to_numpy(), cells[["x", "y"]].to_numpy(), cells["pixels"].to_numpy())
    cells = cells.sort_values(["track", "frame"], ignore_index=True)

    def picture(number: int) -> tuple[np.ndarray, float]:
        image = cv2.imdecode(load(frames[number].key).picture, cv2.IMREAD_GRAYSCALE)
        return image, image.shape[1] / (frames[number].outcome.width or 1)

    cells[["x", "y"]] = steadied(cells, picture)
    cells["clustered"] |= tracks.hiding_another(cells)
    cells[GRADIENTS] /= max(cells.pop("steepest").max(), 1e-30)
    cells = cells.assign(area=cells["pixels"] * micron**2, speed=tracks.speeds(cells, interval, micron))
    return Tracked(name, sample, frames, max(records) + 1, interval, cells)
