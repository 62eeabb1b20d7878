"""Tracks by linear assignment (Jaqaman et al. 2008): first from frame to frame, then across short gaps."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree

LONGEST_GAP = 3
"""Frames in which a cell may go unseen. Frames that are missing altogether do not count."""
_CANDIDATES = 6


def link_tracks(
    frames: np.ndarray, points: np.ndarray, areas: np.ndarray | None = None, reach: float | None = None
) -> np.ndarray:
    """A track's number, from 1, for each point. `points` is (point, axis), and `frames` has each one's frame number.

    `reach` is the furthest that a cell moves between frames. By default it follows from the steps that are seen.
    """
    frames, points = np.asarray(frames), np.asarray(points, float)
    if not len(frames):
        return np.empty(0, int)
    sizes = np.zeros(len(frames)) if areas is None else np.log(np.maximum(areas, 1e-9))
    times, order = np.unique(frames, return_inverse=True)
    rows = np.split(np.argsort(order, kind="stable"), np.cumsum(np.bincount(order))[:-1])
    points = points - _drift(points, rows)[order]
    reach = reach or _usual_reach(points, rows, 0 if areas is None else float(np.median(areas)) ** 0.5)
    following, ahead = np.full(len(frames), -1), points
    for _ in range(2):  # The second round looks where each cell was heading.
        for before, after, step in zip(rows, rows[1:], np.diff(times), strict=False):
            following[before] = _assign(before, after, ahead, points, sizes, reach * step**0.5)
        ahead = _heading(points, following)
    for gap in range(2, LONGEST_GAP + 2):
        starts = np.ones(len(frames), bool)
        starts[following[following >= 0]] = False
        for before, after in zip(rows, rows[gap:], strict=False):
            ends = before[following[before] < 0]
            following[ends] = _assign(ends, after[starts[after]], points, points, sizes, reach * gap**0.25)
    linked = np.flatnonzero(following >= 0)
    graph = csr_array((np.ones(len(linked)), (linked, following[linked])), shape=(len(frames),) * 2)
    return connected_components(graph, directed=False)[1] + 1


def _nearest_steps(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Between points that are each other's nearest."""
    forward, back = KDTree(after).query(before)[1], KDTree(before).query(after)[1]
    return (after[forward] - before)[back[forward] == np.arange(len(before))]


def _drift(points: np.ndarray, rows: list[np.ndarray]) -> np.ndarray:
    """Where the whole field has moved by each frame. It only helps to link, and stays in the speeds."""
    moves = np.zeros((len(rows), points.shape[1]))
    for index, (before, after) in enumerate(pairwise(rows), 1):
        for _ in range(3 if min(len(before), len(after)) >= 8 else 0):
            moves[index] += np.median(_nearest_steps(points[before] + moves[index], points[after]), axis=0)
    return moves.cumsum(0)


def _usual_reach(points: np.ndarray, rows: list[np.ndarray], width: float) -> float:
    pairs = list(pairwise(rows))[:: 1 + len(rows) // 50]
    steps = [np.linalg.norm(_nearest_steps(points[before], points[after]), axis=1) for before, after in pairs]
    return max(4 * float(np.quantile(np.concatenate(steps), 0.9)) if steps else 0, width, 1e-9)


def _heading(points: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Each point, moved on by as much of its last step as the movie's steps tend to repeat."""
    linked, last = np.flatnonzero(following >= 0), np.zeros_like(points)
    last[following[linked]] = points[following[linked]] - points[linked]
    persistence = (last[linked] * last[following[linked]]).sum() / max((last[linked] ** 2).sum(), 1e-12)
    return points + np.clip(persistence, 0, 1) * last


def _assign(
    before: np.ndarray, after: np.ndarray, ahead: np.ndarray, points: np.ndarray, sizes: np.ndarray, reach: float
) -> np.ndarray:
    """For each of `before`, one of `after` or -1, so that the squared steps and changes of size are least."""
    if not len(before) or not len(after):
        return np.full(len(before), -1)
    distances, nearest = KDTree(points[after]).query(
        ahead[before], range(1, _CANDIDATES + 1), distance_upper_bound=reach
    )
    row, rank = np.nonzero(np.isfinite(distances))
    column, alone = nearest[row, rank], np.arange(len(before))
    costs = (distances[row, rank] / reach) ** 2 + 0.1 * np.minimum((sizes[before[row]] - sizes[after[column]]) ** 2, 2)
    # Each cell also has a column of its own, for being left unlinked. The solver takes a cost of zero for no edge.
    graph = csr_array(
        (1 + np.append(costs, np.ones(len(before))), (np.append(row, alone), np.append(column, len(after) + alone)))
    )
    return np.append(after, np.full(len(before), -1))[min_weight_full_bipartite_matching(graph)[1]]
