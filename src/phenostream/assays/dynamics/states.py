"""Spreading or not: whatever DD-SIMCA does not take for one of the control movies' usual cells is spreading."""

import numpy as np
import pandas as pd

from phenostream.assays.dynamics.tracked import DESCRIPTORS, Tracked
from phenostream.stages.novelty import Scorer, fit_scorer, simca
from phenostream.stats.distances import evenly

ALPHA = 0.01
"""The chance that a round cell is taken for a spreading one."""
MOST_CELLS = 1800
FEWEST_CELLS = 50
"""These two limit how many cells are drawn from each control movie."""
REPEATS = 200
_CHECKED = 2000


def usable(controls: list[Tracked]) -> list[Tracked]:
    """The control movies that have enough free cells to calibrate on."""
    return [movie for movie in controls if len(movie.free) >= 2 * FEWEST_CELLS]


def _drawn(cells: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """As many from each movie, and at most half of any, so that two draws differ."""
    count = min(MOST_CELLS, min(map(len, cells)) // 2)
    return np.concatenate([each[rng.choice(len(each), count, replace=False)] for each in cells])


def calibrate(controls: list[Tracked]) -> Scorer:
    """DD-SIMCA on a fixed draw of the control movies' free cells."""
    cells = _drawn([movie.free.to_numpy(np.float32) for movie in controls], np.random.default_rng(0))
    return fit_scorer("simca", DESCRIPTORS, cells, ALPHA)


def _limit(scorer: Scorer) -> float:
    return simca.acceptance_limit(scorer.model, ALPHA) ** 0.5


def judge(scorer: Scorer | None, movie: Tracked) -> tuple[pd.Series, pd.Series]:
    """For each row of `movie.cells`, its distance from the controls' cells and whether it spreads.

    Both are missing for a cell in a cluster or on the border, and for every cell if there is no scorer.
    """
    scores = pd.Series(np.nan, movie.cells.index, np.float32)
    free = movie.free
    if scorer and len(free):
        scores[free.index] = scorer.score(free.to_numpy(np.float32))
    limit = _limit(scorer) if scorer else 0
    spreading = (scores > limit).astype("boolean").mask(scores.isna())
    return scores, spreading


def stability(controls: list[Tracked], movies: list[Tracked]) -> list[float]:
    """For each movie, of the cells that any of many calibrations calls spreading, the share that all of them do."""
    rng = np.random.default_rng(1)
    control_cells = [movie.free.to_numpy(np.float32) for movie in controls]
    cells_by_movie = [evenly(movie.free.to_numpy(np.float32), _CHECKED) for movie in movies]
    cells = np.concatenate(cells_by_movie)
    times_spreading = np.zeros(len(cells), int)
    for _ in range(REPEATS):
        model = simca.fit_cleaned(_drawn(control_cells, rng))
        times_spreading += simca.full_distance(model, cells) > simca.acceptance_limit(model, ALPHA)

    movie_ends = np.cumsum([len(each) for each in cells_by_movie])
    shares = []
    for times in np.split(times_spreading, movie_ends[:-1]):
        always = (times == REPEATS).sum()
        ever = (times > 0).sum()
        shares.append(float(always / ever) if ever else np.nan)
    return shares
