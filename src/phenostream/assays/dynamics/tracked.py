"""A movie's cells, linked into tracks."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd

from phenostream import stages
from phenostream.assays.dynamics.tables import GRADIENTS
from phenostream.assays.runs import Load
from phenostream.data.objects import BOX_COLUMNS, Objects
from phenostream.data.records import Record
from phenostream.files.sheets.samples import Sample
from phenostream.stages.tracking import tracks
from phenostream.stages.tracking.steadying import steadied

DESCRIPTORS = ["area", *GRADIENTS]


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
    """`records` is by frame number. In `cells`, x and y are in pixels, `area` in µm² and `speed` in µm a minute."""
    frames = {number: record for number, record in records.items() if record.key}
    linked = stages.link({number: replace(load(record.key).objects, layers={}) for number, record in frames.items()})
    cells = _cell_table(linked).sort_values(["track", "frame"], ignore_index=True)
    outcome = next(iter((frames or records).values())).outcome
    micron = outcome.pixel_size_um or np.nan
    interval = outcome.interval_s or np.nan

    def picture(number: int) -> tuple[np.ndarray, float]:
        image = cv2.imdecode(load(frames[number].key).previews["picture"], cv2.IMREAD_GRAYSCALE)
        return image, image.shape[1] / (frames[number].outcome.width or 1)

    cells[["x", "y"]] = steadied(cells, picture)
    cells["clustered"] |= tracks.hiding_another(cells)
    cells[GRADIENTS] /= max(cells.pop("steepest").max(), 1e-30)
    cells = cells.assign(area=cells["pixels"] * micron**2, speed=tracks.speeds(cells, interval, micron))
    return Tracked(name, sample, frames, max(records) + 1, interval, cells)


def _cell_table(frames: list[Objects]) -> pd.DataFrame:
    """A row for each cell in each frame, even if there are none."""
    types = {
        **dict.fromkeys(("frame", "object", "track"), "int32"),
        **dict.fromkeys(("on_border", "clustered"), "bool"),
        **dict.fromkeys(("centroid_x", "centroid_y", "area", "confidence", *BOX_COLUMNS), "float64"),
    }
    by_frame = [objects.to_columns() for objects in frames]
    cells = pd.DataFrame({name: np.concatenate([[], *(each[name] for each in by_frame)]) for name in types})
    rough = np.concatenate([np.empty((0, len(GRADIENTS) + 1)), *(objects["roughness"] for objects in frames)])
    cells = cells.astype(types).assign(x=cells["centroid_x"], y=cells["centroid_y"])
    cells[[*GRADIENTS, "steepest"]] = rough
    return cells.rename(columns={"area": "pixels"})
