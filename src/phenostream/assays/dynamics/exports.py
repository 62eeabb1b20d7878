"""A movie's masks and tracks for other tools, and as an animation."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from phenostream.assays.dynamics.calls import Behaviour
from phenostream.assays.dynamics.tracked import Load
from phenostream.data.masks import mask_file
from phenostream.files import results
from phenostream.models.cores import usable_cores
from phenostream.report import overlays
from phenostream.stats.distances import evenly

STATES = {"not spreading": "#00b4f0", "spreading": "#ff9500", "not judged": "#e0409a"}
_PALETTE = np.array([list(bytes.fromhex(code[1:]))[::-1] for code in STATES.values()], np.uint8)


def export_movie(
    behaviour: Behaviour, load: Load, folder: Path, name: str, frames_shown: int
) -> tuple[bytes, bytes] | None:
    """Writes the masks, `ctc/<name>` and `napari/<name>.csv`. Returns the animation and a picture of the tracks."""
    movie, cells = behaviour.movie, behaviour.movie.cells
    if not movie.frames:
        return None
    # The Cell Tracking Challenge allows no gap in a track: what follows one is a child of what came before.
    starts = cells.groupby("track")["frame"].diff() != 1
    cells = cells.assign(piece=starts.cumsum(), state=behaviour.spreading.astype(float).fillna(2).astype(int))
    pieces = cells.groupby("piece").agg(first=("frame", "min"), last=("frame", "max"), track=("track", "first"))
    pieces["track"] = np.where(pieces["track"].diff() == 0, pieces.index - 1, 0)
    results.write_bytes(
        folder / "ctc" / name / "res_track.txt", pieces.to_csv(sep=" ", header=False, lineterminator="\n").encode()
    )
    points = {
        "axis-0": cells["frame"],
        "axis-1": cells["y"] - 0.5,
        "axis-2": cells["x"] - 0.5,
        "track_id": cells["track"],
    }
    table = pd.DataFrame(points | {"spreading": behaviour.spreading.astype(float).fillna(-1).astype(int)})
    results.write_bytes(folder / "napari" / f"{name}.csv", table.round(2).to_csv(index_label="index").encode())

    by_frame, shown = cells.groupby("frame").indices, set(evenly(np.array(list(movie.frames)), frames_shown).tolist())
    columns, first = (
        {each: cells[each].to_numpy() for each in ("object", "piece", "state")},
        next(iter(movie.frames.values())),
    )

    def write(number: int) -> np.ndarray | None:
        path = folder / "ctc" / name / f"mask{number:0{max(3, len(str(movie.length - 1)))}}.tif"
        if number not in movie.frames:
            results.write_bytes(
                path, mask_file(np.zeros((first.outcome.height or 1, first.outcome.width or 1), np.uint16))
            )
            return None
        frame, rows = load(movie.frames[number].key), by_frame.get(number, np.empty(0, int))
        results.write_bytes(folder / "masks" / f"{movie.frames[number].source.field}.tif", frame.mask.tobytes())
        labels, pieces, states = (
            tifffile.imread(io.BytesIO(frame.mask.tobytes()), maxworkers=1),
            *np.zeros((2, len(rows) + 1), np.uint32),
        )
        pieces[columns["object"][rows]], states[columns["object"][rows]] = (
            columns["piece"][rows],
            columns["state"][rows],
        )
        renamed, inside = np.zeros(labels.shape, np.uint16 if pieces.max() < 2**16 else np.uint32), labels > 0
        renamed[inside] = pieces[labels[inside]]
        results.write_bytes(path, mask_file(renamed))
        return _outlined(cv2.imdecode(frame.picture, cv2.IMREAD_COLOR), labels, states) if number in shown else None

    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        pictures = [each for each in pool.map(write, range(movie.length)) if each is not None]
    if not pictures:
        return None
    frames, file = (
        [Image.fromarray(each[..., ::-1]).resize(pictures[0].shape[1::-1]) for each in pictures],
        io.BytesIO(),
    )
    frames[0].save(file, "WEBP", save_all=True, append_images=frames[1:], duration=140, quality=65, method=0)
    return file.getvalue(), overlays.jpeg(
        _with_tracks(pictures[-1], cells, pictures[-1].shape[1] / (first.outcome.width or 1))
    )


def _outlined(picture: np.ndarray, labels: np.ndarray, states: np.ndarray) -> np.ndarray:
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(picture.shape, labels.shape, strict=False)
    )
    small = labels.take(rows, 0).take(columns, 1).astype(np.float32)
    around = cv2.dilate(small, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    picture[around != small] = _PALETTE[states[around[around != small].astype(int)]]
    return picture


def _with_tracks(picture: np.ndarray, cells: pd.DataFrame, scale: float) -> np.ndarray:
    picture, points = picture // 2, np.rint(cells[["x", "y"]].to_numpy() * scale * 16).astype(np.int32)
    lines = np.split(points, np.flatnonzero(np.diff(cells["track"])) + 1)
    for index, code in enumerate(colours := overlays.colours(12)):
        cv2.polylines(
            picture,
            [each for each in lines[index :: len(colours)] if len(each) > 1],
            False,
            tuple(bytes.fromhex(code[1:]))[::-1],
            1,
            cv2.LINE_AA,
            4,
        )
    return picture
