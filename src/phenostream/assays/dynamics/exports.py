"""A movie's masks and tracks for other tools."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from phenostream.assays.assay import mask_file
from phenostream.assays.dynamics import animation
from phenostream.assays.dynamics.calls import Behaviour
from phenostream.assays.runs import Load
from phenostream.data.labels import to_tiff
from phenostream.data.results import File, Preview
from phenostream.models.cores import usable_cores
from phenostream.stats.distances import evenly

_MOST_THREADS = 8


def export_movie(behaviour: Behaviour, load: Load, name: str, frames_shown: int) -> Iterator[File | Preview]:
    """The masks, `ctc/<name>` and `napari/<name>.csv`; and an animation of some frames, from the same decoded masks."""
    movie = behaviour.movie
    if not movie.frames:
        return
    # The Cell Tracking Challenge allows no gap in a track: what follows one is a child of what came before.
    starts_piece = movie.cells.groupby("track")["frame"].diff() != 1
    cells = movie.cells.assign(piece=starts_piece.cumsum())
    yield File(f"ctc/{name}/res_track.txt", _lineage(cells))
    yield File(f"napari/{name}.csv", _points(cells, behaviour.spreading))

    rows_by_frame = cells.groupby("frame").indices
    objects = cells["object"].to_numpy()
    pieces = cells["piece"].to_numpy()
    states = animation.state_numbers(behaviour.spreading)
    shown = set(evenly(np.array(list(movie.frames)), frames_shown).tolist())
    first = next(iter(movie.frames.values())).outcome
    digits = max(3, len(str(movie.length - 1)))

    def export_frame(number: int) -> tuple[list[File], np.ndarray | None]:
        ctc_name = f"ctc/{name}/mask{number:0{digits}}.tif"
        if number not in movie.frames:
            return [File(ctc_name, to_tiff(np.zeros((first.height or 1, first.width or 1), np.uint16)))], None
        record = movie.frames[number]
        result = load(record.key)
        labels = result.objects.labels
        rows = rows_by_frame.get(number, np.empty(0, int))
        tracked = _relabelled(labels, _by_label(objects[rows], pieces[rows]))
        files = [File(mask_file(record.source.field), result.objects.label_file), File(ctc_name, to_tiff(tracked))]
        if number not in shown:
            return files, None
        return files, animation.outlined(result.previews["picture"], labels, _by_label(objects[rows], states[rows]))

    pictures = []
    with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool:
        for files, picture in pool.map(export_frame, range(movie.length)):
            yield from files
            if picture is not None:
                pictures.append(picture)
    if pictures:
        yield Preview("movie", animation.animated(pictures), movie.name)
        yield Preview("movie", animation.with_tracks(pictures[-1], cells, first.width or 1), caption="its tracks")


def _lineage(cells: pd.DataFrame) -> bytes:
    """A line for each unbroken piece of a track: its number, its first and last frames, and its parent or 0."""
    pieces = cells.groupby("piece").agg(first=("frame", "min"), last=("frame", "max"), track=("track", "first"))
    parents = np.where(pieces["track"].diff() == 0, pieces.index - 1, 0)
    return str(pieces.assign(track=parents).to_csv(sep=" ", header=False, lineterminator="\n")).encode()


def _points(cells: pd.DataFrame, spreading: pd.Series) -> bytes:
    """In napari, the first pixel's centre is at 0."""
    points = {
        "axis-0": cells["frame"],
        "axis-1": cells["y"] - 0.5,
        "axis-2": cells["x"] - 0.5,
        "track_id": cells["track"],
        "spreading": spreading.astype(float).fillna(-1).astype(int),
    }
    return str(pd.DataFrame(points).round(2).to_csv(index_label="index")).encode()


def _by_label(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A lookup table of a frame's cells, with 0 for the background."""
    table = np.zeros(len(labels) + 1, np.uint32)
    table[labels] = values
    return table


def _relabelled(labels: np.ndarray, table: np.ndarray) -> np.ndarray:
    relabelled = np.zeros(labels.shape, np.uint16 if table.max() < 2**16 else np.uint32)
    inside = labels > 0
    relabelled[inside] = table[labels[inside]]
    return relabelled
