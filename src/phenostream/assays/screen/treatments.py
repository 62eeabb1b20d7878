"""Wells pooled by treatment: each dose's verdict, and dose curves."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from phenostream.assays.screen.hits import CONDITION, FOLD, OUTLIERS
from phenostream.assays.screen.measures import DENSITY, least_shift
from phenostream.assays.screen.tables import CURVES
from phenostream.stats.dose_response import fit_curve


def _judged(wells: pd.DataFrame) -> pd.DataFrame:
    """The wells that were tested or are toxic, other than negative controls."""
    judged = wells[(wells["q_value"].notna() | wells["toxic"].fillna(False)) & (wells["control"] != "negative")]
    return judged.astype({"hit": bool, "toxic": bool})


def pool_treatments(wells: pd.DataFrame) -> pd.DataFrame:
    """One row for each treatment and dose. It is a hit, or toxic, if most of its wells are."""
    judged = _judged(wells).sort_values("rank", kind="stable")
    pooled = (
        judged[(judged["treatment"] != "") | (judged["control"] != "")]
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
            toxic_wells=("toxic", "sum"),
            evidence=("evidence", "first"),
        )
        .reset_index()
    )
    hit, toxic = (2 * pooled[count] > pooled["wells"] for count in ("hit_wells", "toxic_wells"))
    strength = pooled["cell_loss"].where(toxic & ~hit, pooled["effect"])
    pooled = pooled.assign(hit=hit, toxic=toxic, evidence=pooled["evidence"].where(hit, ""))
    pooled = pooled.iloc[np.lexsort((-strength, ~toxic & ~hit, ~hit))].reset_index(drop=True)
    return pooled.assign(rank=pooled.index + 1)


def dose_curves(wells: pd.DataFrame) -> pd.DataFrame:
    """A curve for each treatment with several doses. Its plates' trusted negative controls are dose 0."""
    negatives = wells[(wells["control"] == "negative") & wells["effect"].notna() & ~wells["left_out"]]
    rows = []
    for (treatment, unit), dosed in _judged(wells).query("dose > 0").groupby(["treatment", "unit"]):
        if dosed["dose"].nunique() < 2:
            continue
        toxic_share = dosed.groupby("dose")["toxic"].mean()
        response = _response(dosed)
        row = {"treatment": treatment, "unit": unit, "doses": len(toxic_share), "wells": len(dosed)}
        row |= {"response": response, "toxic_from": toxic_share.index[toxic_share > 0.5].min()}
        zero = negatives[negatives["Metadata_Plate"].isin(dosed["Metadata_Plate"])]
        rows.append(row | _fit(dosed, zero[response].to_numpy(), response))
    return pd.DataFrame(rows, columns=list(CURVES.columns))


def _response(dosed: pd.DataFrame) -> str:
    """The column that shows what the treatment does.

    For outliers it is `distance`: `effect` is a logarithm, and would reach its half-way point at too low a dose.
    """
    hits = dosed[dosed["hit"]]
    if hits.empty:
        return "cell_loss" if dosed["toxic"].any() else "distance"
    if 2 * hits["evidence"].str.startswith(OUTLIERS).sum() >= len(hits):
        return "distance"
    folds = hits.filter(regex=f"^{FOLD}(?!{DENSITY})")
    sizes = {name: np.log2(folds[name]).abs().mean() / least_shift(name.removeprefix(FOLD)) for name in folds}
    return str(pd.Series(sizes).idxmax())


def _fit(dosed: pd.DataFrame, zero: np.ndarray, response: str) -> dict[str, float | str]:
    if not (dosed["hit"] | dosed["toxic"]).any():
        return {"note": "no dose is a hit"}
    if response != "cell_loss":
        # A few ordinary survivors must not pass for a dose that does nothing.
        dosed = dosed[dosed[response].notna() & (dosed["hit"] | ~dosed["toxic"])]
    curve = fit_curve(np.r_[np.zeros(len(zero)), dosed["dose"]], np.r_[zero, dosed[response]])
    if curve is None:
        return {"note": "too few doses"}
    if not dosed["dose"].min() <= curve.ec50 <= dosed["dose"].max():
        return {"note": f"the EC50 lies {'above' if curve.ec50 > dosed['dose'].max() else 'below'} the doses tested"}
    return asdict(curve) | {"note": ""}
