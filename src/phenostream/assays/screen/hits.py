"""From scored wells to hits: one false-discovery family for the whole screen."""

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from phenostream.assays.screen.reference import FEWEST_CELLS_IN_A_WELL
from phenostream.images.wells import position, row_name
from phenostream.stats.dose_response import Curve, fit_curve
from phenostream.stats.replicates import Null, benjamini_hochberg, stouffer, z_prime

CONDITION = ["control", "treatment", "dose", "unit"]
CURVE_COLUMNS = ["treatment", "unit", "doses", "wells", *Curve.__annotations__, "note"]


@dataclass(frozen=True)
class Baseline:
    """What the tests need of a scored plate."""

    null: Null
    control_outliers: float
    fitted_on: tuple[str, ...]
    """The control wells from which `null` was estimated."""


def call_hits(wells: pd.DataFrame, baselines: dict[str, Baseline], fdr: float) -> pd.DataFrame:
    """Add `p_value`, `q_value`, `hit` and `rank`. Replicates share their p-value and q-value."""
    plate, well, effect, cells = (wells[c].to_numpy() for c in ("Metadata_Plate", "Metadata_Well", "effect", "cells"))
    tests: dict[Any, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    conditions = wells[CONDITION].fillna({"dose": -1.0}).itertuples(index=False, name=None)
    for index, (control, treatment, dose, unit) in enumerate(conditions):
        if np.isfinite(effect[index]) and cells[index] >= FEWEST_CELLS_IN_A_WELL:
            alone = control == "negative" or not (treatment or control)
            tests[index if alone else (control, treatment, dose, unit)][plate[index]].append(index)
    rows_of = {
        name: dict(zip(well[rows], rows, strict=True)) for name, rows in wells.groupby("Metadata_Plate").indices.items()
    }

    def on_plate(name: str, rows: list[int]) -> float:
        null, controls = replace(baselines[name].null, mean=0.0), baselines[name].fitted_on
        if well[rows[0]] not in controls:
            return null.p_value(effect[rows], cells[rows])
        # A control is tested against the others, allowing for its being the oddest of several (Grubbs).
        others = [rows_of[name][other] for other in controls if other != well[rows[0]]]
        rest = Null.fit(effect[others], cells[others], null.within)
        return min(1.0, len(controls) * rest.p_value(effect[rows], cells[rows]))

    p_values = np.array(
        [
            stouffer(np.array([on_plate(*each) for each in plates.items()]), np.sqrt([len(r) for r in plates.values()]))
            for plates in tests.values()
        ]
    )
    p, q = np.full((2, len(wells)), np.nan)
    for plates, p_value, q_value in zip(tests.values(), p_values, benjamini_hochberg(p_values), strict=True):
        for rows in plates.values():
            p[rows], q[rows] = p_value, q_value

    usual = wells["Metadata_Plate"].map({name: each.control_outliers for name, each in baselines.items()}).astype(float)
    hit = (q <= fdr) & (wells["outlier_fraction"] >= 2 * usual) & (wells["outlier_low"] > usual) & (effect > 0)
    order = np.lexsort((-effect, ~hit, np.isnan(q), np.isnan(effect)))
    rank = pd.Series(np.argsort(order) + 1, index=wells.index, dtype="Int64").mask(np.isnan(effect))
    return wells.assign(p_value=p, q_value=q, hit=hit, rank=rank)


def pool_treatments(wells: pd.DataFrame) -> pd.DataFrame:
    """One row for each treatment and dose. It is a hit if most of its wells are."""
    tested = wells[wells["q_value"].notna() & (wells["control"] != "negative")]
    pooled = (
        tested[(tested["treatment"] != "") | (tested["control"] != "")]
        .groupby(CONDITION, dropna=False, sort=False)
        .agg(
            plates=("Metadata_Plate", "nunique"),
            wells=("cells", "size"),
            cells=("cells", "sum"),
            cell_loss=("cell_loss", "mean"),
            outlier_fraction=("outlier_fraction", "mean"),
            effect=("effect", "mean"),
            effect_sd=("effect", "std"),
            q_value=("q_value", "first"),
            hit_wells=("hit", "sum"),
        )
        .reset_index()
    )
    pooled["hit"] = 2 * pooled["hit_wells"] > pooled["wells"]
    pooled = pooled.sort_values(["hit", "effect"], ascending=False, kind="stable", ignore_index=True)
    return pooled.assign(rank=pooled.index + 1)


def dose_curves(wells: pd.DataFrame) -> pd.DataFrame:
    """A curve for each treatment with enough doses. Its plates' negative controls are dose 0.

    The response is `distance`. `effect` is a logarithm, and would reach its half-way point at too low a dose.
    """
    tested = wells[wells["q_value"].notna()]
    negatives = tested[(tested["control"] == "negative") & ~tested["hit"]]
    rows = []
    for (treatment, unit), dosed in tested[(tested["dose"] > 0) & (tested["control"] != "negative")].groupby(
        ["treatment", "unit"]
    ):
        if dosed["dose"].nunique() < 2:
            continue
        row = {"treatment": treatment, "unit": unit, "doses": dosed["dose"].nunique(), "wells": len(dosed)}
        zero = negatives.loc[negatives["Metadata_Plate"].isin(dosed["Metadata_Plate"]), "distance"].to_numpy()
        doses = np.r_[np.zeros(len(zero)), dosed["dose"]]
        if not dosed["hit"].any():
            row["note"] = "no dose is a hit"
        elif (curve := fit_curve(doses, np.r_[zero, dosed["distance"]])) is None:
            row["note"] = "too few doses"
        elif not dosed["dose"].min() <= curve.ec50 <= dosed["dose"].max():
            row["note"] = f"the EC50 lies {'above' if curve.ec50 > dosed['dose'].max() else 'below'} the doses tested"
        else:
            row |= asdict(curve) | {"note": ""}
        rows.append(row)
    return pd.DataFrame(rows, columns=CURVE_COLUMNS)


def plate_quality(wells: pd.DataFrame) -> dict[str, Any]:
    """Z′, and the median effect by row, column and edge among one plate's wells that are not hits."""
    tested = wells[wells["q_value"].notna()]
    negative, positive = (
        tested.loc[tested["control"] == kind, "outlier_fraction"].to_numpy() for kind in ("negative", "positive")
    )
    quiet = tested[~tested["hit"]]
    places = np.array([position(well) for well in wells["Metadata_Well"]]).reshape(-1, 2)
    rows, columns = places[wells.index.get_indexer(quiet.index)].T
    height, width = plate_format(places)
    edge = (rows == 0) | (columns == 0) | (rows == height - 1) | (columns == width - 1)
    effect = quiet["effect"]
    return {
        "shape": [height, width],
        "z_prime": z_prime(negative, positive),
        "control_outlier_fraction": float(negative.mean()) if len(negative) else None,
        "row_effects": {row_name(row): value for row, value in effect.groupby(rows).median().items()},
        "column_effects": {str(column + 1): value for column, value in effect.groupby(columns).median().items()},
        "edge_effect": float(effect[edge].median() - effect[~edge].median()) if 0 < edge.sum() < len(edge) else None,
    }


def plate_format(places: np.ndarray) -> tuple[int, int]:
    """The smallest standard plate that has these (row, column) places."""
    formats = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48), (48, 72))
    return next(shape for shape in formats if (places < shape).all())
