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
_MOST_VALUES, _FEWEST_VALUES = 2000, 10


def compare_donors(movies: pd.DataFrame) -> pd.DataFrame:
    """One number for each donor and condition. The test uses the donors that have every condition."""
    rows: list[dict[str, Any]] = []
    named = movies[movies["condition"] != ""]
    for measure in ("spreading", "speed"):
        donor = named["donor"].where(named["donor"] != "", "sample " + named["sample"])
        table = named.assign(donor=donor).pivot_table(measure, "donor", "condition", "median", sort=False)
        blocks = table.dropna().to_numpy()
        test = quade(blocks) if min(blocks.shape) > 1 else None
        for one, other in combinations(range(table.shape[1]), 2):
            x, y = (
                blocks.T[[one, other]] if test else (table.iloc[:, each].dropna().to_numpy() for each in (one, other))
            )
            row = {
                "measure": measure,
                "condition": table.columns[one],
                "other": table.columns[other],
                "donors": len(blocks),
            }
            row["cles"] = common_language(x, y)
            if test:
                row |= {"quade_f": test.f, "quade_p_value": test.p_value}
                row["p_value"], row["holm_p_value"] = test.pairs[one, other][1:]
            else:
                row["note"] = "no test: fewer than two donors have every condition, so g is unpaired"
            if min(len(x), len(y)) > 2 and np.ptp(x) and np.ptp(y) and not (test and np.allclose(x - y, x[0] - y[0])):
                row["hedges_g"], row["hedges_low"], row["hedges_high"] = (paired_hedges_g if test else hedges_g)(x, y)
            rows.append(row)
    return pd.DataFrame(rows, columns=list(COMPARISONS.columns))


def _balanced(parts: list[np.ndarray]) -> np.ndarray:
    """As many values from each movie that has enough, spread evenly over its sorted ones."""
    parts = [np.sort(each) for each in parts if len(each) >= _FEWEST_VALUES // 2]
    count = min([_MOST_VALUES // max(len(parts), 1) + 1, *map(len, parts)])
    return np.concatenate([[], *(each[((np.arange(count) + 0.5) * len(each) / count).astype(int)] for each in parts)])


def shift_functions(behaviours: list[Behaviour]) -> pd.DataFrame:
    values: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for each in behaviours:
        sample, cells = each.movie.sample, each.movie.cells
        if sample.condition:
            values[sample.condition]["track_speed"].append(cells.groupby("track")["speed"].mean().dropna().to_numpy())
            for measure in () if sample.control else tracks.EPISODES:
                values[sample.condition][measure].append(tracks.long_enough(each.tracks)[measure].to_numpy())
            for state in (True, False):
                values[sample.condition][str(state)].append(
                    cells["speed"][(each.spreading == state).fillna(False)].dropna().to_numpy()
                )
    conditions = list(values)[:MOST_CONDITIONS]
    pairs = [
        (measure, one, other, values[one][measure], values[other][measure])
        for measure in ("track_speed", *tracks.EPISODES)
        for one, other in combinations(conditions, 2)
    ]
    pairs += [
        ("speed", f"{name}, spreading", "not spreading", values[name]["True"], values[name]["False"])
        for name in conditions
    ]
    rows = []
    for *names, first, second in pairs:
        if min(len(x := _balanced(first)), len(y := _balanced(second))) >= _FEWEST_VALUES:
            shift = shift_function(x, y)
            columns = (
                shift.quantiles,
                shift.first,
                shift.second,
                shift.first - shift.second,
                shift.low,
                shift.high,
                shift.p_value,
            )
            rows += [(*names, *each) for each in zip(*columns, strict=True)]
    return pd.DataFrame(rows, columns=list(SHIFTS.columns))
