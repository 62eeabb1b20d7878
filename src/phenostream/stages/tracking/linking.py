"""Tracks by linear assignment (Jaqaman et al. 2008): first from frame to frame, then across short gaps."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree

LONGEST_GAP = 3
"""Frames in which a cell may go unseen. Frames that are missing altogether do not count."""
_CANDIDATES = 6
"""A point may be linked to one of this many nearest points."""
_FEWEST_FOR_DRIFT = 8
"""With fewer cells in a frame, the field's movement cannot be told from theirs."""
_UNLINKED = -1


def link_tracks(
    frames: np.ndarray, points: np.ndarray, areas: np.ndarray | None = None, reach: float | None = None
) -> np.ndarray:
    """The number of each point's track, counted from 1.

    `points` is (point, axis), in any order, and `frames` has each point's frame number. With `areas`, in the square of
    the points' unit, links between cells of similar size are preferred. `reach` is the furthest that a cell moves from
    one frame to the next, in the points' unit. By default it is estimated from the steps that are seen.

    Two cells move to the right, and the second is missed in frame 2:

    >>> frames = np.array([0, 0, 1, 1, 2, 3, 3])
    >>> points = np.array([[0, 0], [0, 50], [2, 0], [2, 50], [4, 0], [6, 0], [6, 50]])
    >>> link_tracks(frames, points, reach=10).tolist()
    [1, 2, 1, 2, 1, 1, 2]
    """
    frames = np.asarray(frames)
    points = np.asarray(points, float)
    count = len(frames)
    if not count:
        return np.empty(0, int)
    log_areas = np.zeros(count) if areas is None else np.log(np.maximum(areas, 1e-9))
    frame_numbers, frame_index = np.unique(frames, return_inverse=True)
    frame_ends = np.cumsum(np.bincount(frame_index))
    by_frame = np.split(np.argsort(frame_index, kind="stable"), frame_ends[:-1])
    points = points - _drift(points, by_frame)[frame_index]
    if not reach:
        cell_width = 0 if areas is None else float(np.median(areas)) ** 0.5
        reach = _usual_reach(points, by_frame, cell_width)

    # Link each frame to the next, twice: the second round looks where each cell was heading in the first.
    successors = np.full(count, _UNLINKED)
    predicted = points
    for _ in range(2):
        for (before, after), elapsed in zip(pairwise(by_frame), np.diff(frame_numbers), strict=True):
            successors[before] = _assign(before, after, predicted, points, log_areas, reach * elapsed**0.5)
        predicted = _predict(points, successors)

    # Close gaps, the shortest first, by linking the ends of tracks to the starts of later ones.
    for gap in range(2, LONGEST_GAP + 2):
        is_start = np.ones(count, bool)
        is_start[successors[successors != _UNLINKED]] = False
        for before, after in zip(by_frame, by_frame[gap:], strict=False):
            ends = before[successors[before] == _UNLINKED]
            starts = after[is_start[after]]
            successors[ends] = _assign(ends, starts, points, points, log_areas, reach * gap**0.25)

    linked = np.flatnonzero(successors != _UNLINKED)
    graph = csr_array((np.ones(len(linked)), (linked, successors[linked])), shape=(count, count))
    _, tracks = connected_components(graph, directed=False)
    return tracks + 1


def _nearest_steps(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The (pair, axis) displacements between points that are each other's nearest neighbours."""
    _, forward = KDTree(after).query(before)
    _, backward = KDTree(before).query(after)
    mutual = backward[forward] == np.arange(len(before))
    return (after[forward] - before)[mutual]


def _drift(points: np.ndarray, by_frame: list[np.ndarray]) -> np.ndarray:
    """(frame, axis): how far the whole field has moved. It only helps to link, and is not taken out of the speeds."""
    moves = np.zeros((len(by_frame), points.shape[1]))
    for index, (before, after) in enumerate(pairwise(by_frame), 1):
        if min(len(before), len(after)) < _FEWEST_FOR_DRIFT:
            continue
        for _ in range(3):
            steps = _nearest_steps(points[before] + moves[index], points[after])
            moves[index] += np.median(steps, axis=0)
    return moves.cumsum(0)


def _usual_reach(points: np.ndarray, by_frame: list[np.ndarray], cell_width: float) -> float:
    """Four times the 90th percentile of the steps in up to 50 pairs of frames, and at least a cell's width."""
    stride = 1 + len(by_frame) // 50
    pairs = list(pairwise(by_frame))[::stride]
    lengths = [np.linalg.norm(_nearest_steps(points[before], points[after]), axis=1) for before, after in pairs]
    long_step = float(np.quantile(np.concatenate(lengths), 0.9)) if lengths else 0
    return max(4 * long_step, cell_width, 1e-9)


def _predict(points: np.ndarray, successors: np.ndarray) -> np.ndarray:
    """Each point, moved on by as much of its last step as the movie's steps tend to repeat."""
    sources = np.flatnonzero(successors != _UNLINKED)
    targets = successors[sources]
    last_step = np.zeros_like(points)
    last_step[targets] = points[targets] - points[sources]
    # The slope of a regression of each step on the one before it.
    persistence = (last_step[sources] * last_step[targets]).sum() / max((last_step[sources] ** 2).sum(), 1e-12)
    return points + np.clip(persistence, 0, 1) * last_step


def _assign(
    before: np.ndarray,
    after: np.ndarray,
    predicted: np.ndarray,
    points: np.ndarray,
    log_areas: np.ndarray,
    reach: float,
) -> np.ndarray:
    """For each of `before`, one of `after` or `_UNLINKED`, so that the squared steps and changes of size are least.

    `before` and `after` are indices into the other three arrays.
    """
    unlinked = np.full(len(before), _UNLINKED)
    if not len(before) or not len(after):
        return unlinked
    tree = KDTree(points[after])
    distances, nearest = tree.query(predicted[before], range(1, _CANDIDATES + 1), distance_upper_bound=reach)
    rows, ranks = np.nonzero(np.isfinite(distances))
    columns = nearest[rows, ranks]
    step_costs = (distances[rows, ranks] / reach) ** 2
    size_changes = log_areas[before[rows]] - log_areas[after[columns]]
    costs = step_costs + 0.1 * np.minimum(size_changes**2, 2)

    # Each cell also has a column of its own, for being left unlinked at the cost of a step of the full reach.
    own = np.arange(len(before))
    rows = np.append(rows, own)
    columns = np.append(columns, len(after) + own)
    costs = np.append(costs, np.ones(len(before)))
    # The solver takes a cost of zero for no edge.
    graph = csr_array((1 + costs, (rows, columns)))
    _, matched_columns = min_weight_full_bipartite_matching(graph)
    return np.append(after, unlinked)[matched_columns]
