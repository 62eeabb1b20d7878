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
    """Each cell's speed since it was last seen, in µm a minute. `interval` is in seconds, and `micron` in µm a pixel.

    It is NaN at the start of a track, and where the border cuts the cell, whose centre then says little.
    """
    by_track = cells.groupby("track")
    step = by_track[["x", "y", "frame"]].diff()
    distance = np.hypot(step["x"], step["y"]) * micron
    minutes = step["frame"] * interval / 60
    cut = cells["on_border"] | by_track["on_border"].shift(fill_value=False)
    return (distance / minutes).mask(cut)


def hiding_another(cells: pd.DataFrame) -> np.ndarray:
    """Whether each outline covers the place of a cell that is unseen in that frame: the two were taken for one."""
    frames = cells["frame"].to_numpy()
    positions = cells[["x", "y"]].to_numpy()
    radii = np.sqrt(cells["pixels"].to_numpy() / np.pi)
    hiding = np.zeros(len(cells), bool)
    if not len(cells):
        return hiding
    seen = np.column_stack([frames, positions])
    unseen = _unseen_places(frames, positions, cells["track"].to_numpy())
    stretch = 1e6, 1, 1  # Frames lie so far apart that only cells of one frame are neighbours.
    distances, nearest = KDTree(seen * stretch).query(unseen * stretch, distance_upper_bound=1e5)
    found = np.isfinite(distances)
    distances, nearest = distances[found], nearest[found]
    hiding[nearest[distances < 1.2 * radii[nearest]]] = True
    return hiding


def _unseen_places(frames: np.ndarray, positions: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """Rows of frame, x and y for where a cell should be: just after its track, just before it, and in its gaps."""
    same_track = np.diff(tracks) == 0
    frames_to_next = np.append(np.where(same_track, np.diff(frames), 0), 0)
    is_last = frames_to_next == 0
    is_first = np.roll(is_last, 1)
    places = [np.column_stack([frames + 1, positions])[is_last], np.column_stack([frames - 1, positions])[is_first]]
    for step in range(1, LONGEST_GAP + 1):
        rows = np.flatnonzero(frames_to_next > step)
        moves = positions[rows + 1] - positions[rows]
        interpolated = positions[rows] + moves * step / frames_to_next[rows, None]
        places.append(np.column_stack([frames[rows] + step, interpolated]))
    return np.vstack(places)


def episodes(cells: pd.DataFrame, spreading: pd.Series, interval: float) -> pd.DataFrame:
    """A row for each track, from each cell's state (missing where unknown) and the seconds between frames.

    The columns are the `seconds` for which the state is known, the `transitions` to spreading in a minute, and the
    total `spreading_time` and the `longest_spreading` episode in seconds. An episode runs on over a few frames in
    which the state is unknown, but not over a long stretch in a cluster.
    """
    known = cells.loc[spreading.notna(), ["track", "frame"]].assign(state=spreading.dropna().astype(bool))
    frames_since_known = known.groupby("track")["frame"].diff()
    follows_closely = frames_since_known <= LONGEST_GAP + 1
    previous_state = known["state"].shift(fill_value=False)
    same_episode = follows_closely & (known["state"] == previous_state)
    known = known.assign(
        seconds=interval * frames_since_known.where(same_episode, 1),
        episode=(~same_episode).cumsum(),
        began_spreading=follows_closely & known["state"] & ~previous_state,
    )
    by_track = known.groupby("track")
    seconds = by_track["seconds"].sum()
    episode_seconds = known[known["state"]].groupby(["track", "episode"])["seconds"].sum()
    columns = {
        "seconds": seconds,
        "transitions": 60 * by_track["began_spreading"].sum() / seconds,
        "spreading_time": episode_seconds.groupby("track").sum(),
        "longest_spreading": episode_seconds.groupby("track").max(),
    }
    return pd.DataFrame(columns).fillna(0)


def long_enough(tracks: pd.DataFrame) -> pd.DataFrame:
    """The rows of a table from `episodes` that count towards a call."""
    return tracks[(tracks["seconds"] >= SHORTEST_TRACK) & (tracks["longest_spreading"] >= SHORTEST_EPISODE)]
