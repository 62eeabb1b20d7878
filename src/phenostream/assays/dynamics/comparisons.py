"""Conditions against each other."""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from phenostream.assays.dynamics.calls import Behaviour
from phenostream.assays.dynamics.tables import COMPARISONS, SHIFTS
from phenostream.stages.tracking import tracks
from phenostream.stats.blocks import quade
from phenostream.stats.effects import common_language, hedges_g, paired_hedges_g, shift_function

MOST_CONDITIONS = 8
_MOST_VALUES = 2000
_FEWEST_VALUES = 10


def compare_donors(movies: pd.DataFrame) -> pd.DataFrame:
    """The rows of `COMPARISONS`: each pair of conditions, compared in spreading and in speed.

    Each donor gives one number for a condition, the median of its `movies`. Quade's test uses the donors that have
    every condition. With fewer than two such donors there is no test, and the effect sizes are unpaired.
    """
    rows: list[dict[str, Any]] = []
    named = movies[movies["condition"] != ""]
    donors = named["donor"].where(named["donor"] != "", "sample " + named["sample"])
    named = named.assign(donor=donors)
    for measure in ("spreading", "speed"):
        table = named.pivot_table(measure, index="donor", columns="condition", aggfunc="median", sort=False)
        blocks = table.dropna().to_numpy()
        test = quade(blocks) if min(blocks.shape) > 1 else None
        for one, other in combinations(range(table.shape[1]), 2):
            row = {
                "measure": measure,
                "condition": table.columns[one],
                "other": table.columns[other],
                "donors": len(blocks),
            }
            if test:
                x, y = blocks.T[[one, other]]
                row |= {"quade_f": test.f, "quade_p_value": test.p_value}
                _, row["p_value"], row["holm_p_value"] = test.pairs[one, other]
            else:
                x = table.iloc[:, one].dropna().to_numpy()
                y = table.iloc[:, other].dropna().to_numpy()
                row["note"] = "no test: fewer than two donors have every condition, so g is unpaired"
            rows.append(row | _effect_sizes(x, y, paired=test is not None))
    return pd.DataFrame(rows, columns=list(COMPARISONS.columns))


def _effect_sizes(x: np.ndarray, y: np.ndarray, paired: bool) -> dict[str, float]:
    """The common-language effect size and, given three values a side that vary, Hedges' g with its interval."""
    sizes = {"cles": common_language(x, y)}
    if min(len(x), len(y)) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return sizes
    if paired and np.allclose(x - y, x[0] - y[0]):
        return sizes
    g, low, high = paired_hedges_g(x, y) if paired else hedges_g(x, y)
    return sizes | {"hedges_g": g, "hedges_low": low, "hedges_high": high}


def _balanced(by_movie: list[np.ndarray]) -> np.ndarray:
    """As many values from each movie that has enough, spread evenly over its sorted ones."""
    by_movie = [np.sort(values) for values in by_movie if len(values) >= _FEWEST_VALUES // 2]
    most_from_each = _MOST_VALUES // max(len(by_movie), 1) + 1
    count = min([most_from_each, *map(len, by_movie)])
    chosen = [np.empty(0)]
    for values in by_movie:
        ranks = (np.arange(count) + 0.5) * len(values) / count
        chosen.append(values[ranks.astype(int)])
    return np.concatenate(chosen)


def _measures_by_condition(behaviours: list[Behaviour]) -> dict[str, dict[str, list[np.ndarray]]]:
    """For each condition and measure, an array of values for each movie. Controls give no measures of episodes."""
    by_condition: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for behaviour in behaviours:
        sample = behaviour.movie.sample
        if not sample.condition:
            continue
        cells = behaviour.movie.cells
        measures = by_condition[sample.condition]
        track_speeds = cells.groupby("track")["speed"].mean()
        measures["track_speed"].append(track_speeds.dropna().to_numpy())
        if not sample.control:
            long_tracks = tracks.long_enough(behaviour.tracks)
            for measure in tracks.EPISODES:
                measures[measure].append(long_tracks[measure].to_numpy())
        for measure, state in (("spreading_speed", True), ("round_speed", False)):
            in_state = (behaviour.spreading == state).fillna(False)
            measures[measure].append(cells["speed"][in_state].dropna().to_numpy())
    return by_condition


def shift_functions(behaviours: list[Behaviour]) -> pd.DataFrame:
    """The rows of `SHIFTS`: how two distributions differ, decile by decile.

    Pairs of conditions are compared in their tracks' speeds and episodes. Within each condition, the speed of
    spreading cells is compared with that of the others. Only the first `MOST_CONDITIONS` conditions are taken.
    """
    values = _measures_by_condition(behaviours)
    conditions = list(values)[:MOST_CONDITIONS]
    rows = []
    for measure in ("track_speed", *tracks.EPISODES):
        for one, other in combinations(conditions, 2):
            deciles = _compare_deciles(values[one][measure], values[other][measure])
            rows += [(measure, one, other, *decile) for decile in deciles]
    for condition in conditions:
        deciles = _compare_deciles(values[condition]["spreading_speed"], values[condition]["round_speed"])
        rows += [("speed", f"{condition}, spreading", "not spreading", *decile) for decile in deciles]
    return pd.DataFrame(rows, columns=list(SHIFTS.columns))


def _compare_deciles(first: list[np.ndarray], second: list[np.ndarray]) -> list[tuple[float, ...]]:
    """The numbers of a row of `SHIFTS` for each decile, or no rows if either side has too few values."""
    x = _balanced(first)
    y = _balanced(second)
    if min(len(x), len(y)) < _FEWEST_VALUES:
        return []
    shift = shift_function(x, y)
    difference = shift.first - shift.second
    columns = (shift.quantiles, shift.first, shift.second, difference, shift.low, shift.high, shift.p_value)
    return list(zip(*columns, strict=True))
