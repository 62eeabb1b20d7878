"""What follows from tracks. Each function takes a table of cells in order of track and frame."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from phenostream.stages.tracking.linking import LONGEST_GAP

SHORTEST_TRACK = 90.0
SHORTEST_EPISODE = 28.0
"""Seconds. A track counts towards a call if it is seen, and spreads once, for at least this long."""
EPISODES = ["transitions", "spreading_time", "longest_spreading"]


def speeds(cells: pd.DataFrame, interval: float, micron: float) -> pd.Series:
    """In µm a minute since the cell was last seen. The centre of a cell that the border cuts says little."""
    by_track = cells.groupby("track")
    step = by_track[["x", "y", "frame"]].diff()
    cut = cells["on_border"] | by_track["on_border"].shift(fill_value=False)
    return (np.hypot(step["x"], step["y"]) * micron / (step["frame"] * interval / 60)).mask(cut)


def hiding_another(cells: pd.DataFrame) -> np.ndarray:
    """Whether each outline holds the place of a cell that is unseen just then: the two were taken for one."""
    frame, place, track = cells["frame"].to_numpy(), cells[["x", "y"]].to_numpy(), cells["track"].to_numpy()
    radius, hiding = np.sqrt(cells["pixels"].to_numpy() / np.pi), np.zeros(len(cells), bool)
    gaps = np.append(np.where(np.diff(track) == 0, np.diff(frame), 0), 0)[: len(cells)]
    unseen = [
        np.column_stack([frame + step, place])[chosen] for step, chosen in ((1, gaps == 0), (-1, np.roll(gaps, 1) == 0))
    ]
    for step in range(1, LONGEST_GAP + 1):
        rows = np.flatnonzero(gaps > step)
        unseen.append(
            np.column_stack(
                [frame[rows] + step, place[rows] + (place[rows + 1] - place[rows]) * step / gaps[rows, None]]
            )
        )
    if len(cells):
        apart = 1e6, 1, 1  # So that only cells of one frame are neighbours.
        distances, nearest = KDTree(np.column_stack([frame, place]) * apart).query(
            np.vstack(unseen) * apart, distance_upper_bound=1e5
        )
        near = np.isfinite(distances)
        hiding[nearest[near][distances[near] < 1.2 * radius[nearest[near]]]] = True
    return hiding


def episodes(cells: pd.DataFrame, spreading: pd.Series, interval: float) -> pd.DataFrame:
    """For each track, the seconds for which its state is known, and `EPISODES`; transitions are to spreading, a minute.

    An episode runs on over a few frames in which the state is unknown, but not over a long stretch in a cluster.
    """
    known = cells.loc[spreading.notna(), ["track", "frame"]].assign(state=spreading.dropna().astype(bool))
    step = known.groupby("track")["frame"].diff()
    follows, before = step <= LONGEST_GAP + 1, known["state"].shift(fill_value=False)
    goes_on = follows & (known["state"] == before)
    known = known.assign(
        seconds=interval * step.where(goes_on, 1),
        episode=(~goes_on).cumsum(),
        entered=follows & known["state"] & ~before,
    )
    by_track, lengths = (
        known.groupby("track"),
        known[known["state"]].groupby(["track", "episode"])["seconds"].sum().groupby("track"),
    )
    seen = by_track["seconds"].sum()
    columns = [seen, 60 * by_track["entered"].sum() / seen, lengths.sum(), lengths.max()]
    return pd.DataFrame(dict(zip(["seconds", *EPISODES], columns, strict=True))).fillna(0)


def long_enough(tracks: pd.DataFrame) -> pd.DataFrame:
    return tracks[(tracks["seconds"] >= SHORTEST_TRACK) & (tracks["longest_spreading"] >= SHORTEST_EPISODE)]
