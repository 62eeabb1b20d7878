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
    has_verdict = wells["q_value"].notna() | wells["toxic"].fillna(False)
    judged = wells[has_verdict & (wells["control"] != "negative")]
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
    hit = 2 * pooled["hit_wells"] > pooled["wells"]
    toxic = 2 * pooled["toxic_wells"] > pooled["wells"]
    strength = pooled["cell_loss"].where(toxic & ~hit, pooled["effect"])
    pooled = pooled.assign(hit=hit, toxic=toxic, evidence=pooled["evidence"].where(hit, ""))
    # The hits come first, then what is only toxic, then the rest. In each, the strongest lead.
    order = np.lexsort((-strength, ~toxic & ~hit, ~hit))
    pooled = pooled.iloc[order].reset_index(drop=True)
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
        row = {
            "treatment": treatment,
            "unit": unit,
            "doses": len(toxic_share),
            "wells": len(dosed),
            "response": response,
            "toxic_from": toxic_share.index[toxic_share > 0.5].min(),
        }
        undosed = negatives[negatives["Metadata_Plate"].isin(dosed["Metadata_Plate"])]
        rows.append(row | _fit(dosed, undosed[response].to_numpy(), response))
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
    # The measure that changed most, in multiples of the least change that counts for it.
    folds = hits.filter(regex=f"^{FOLD}(?!{DENSITY})")
    sizes = {name: np.log2(folds[name]).abs().mean() / least_shift(name.removeprefix(FOLD)) for name in folds}
    return str(pd.Series(sizes).idxmax())


def _fit(dosed: pd.DataFrame, at_zero_dose: np.ndarray, response: str) -> dict[str, float | str]:
    """The curve's parameters, or a `note` on why there is no curve."""
    if not (dosed["hit"] | dosed["toxic"]).any():
        return {"note": "no dose is a hit"}
    if response != "cell_loss":
        # A few ordinary survivors must not pass for a dose that does nothing.
        dosed = dosed[dosed[response].notna() & (dosed["hit"] | ~dosed["toxic"])]
    doses = np.r_[np.zeros(len(at_zero_dose)), dosed["dose"]]
    responses = np.r_[at_zero_dose, dosed[response]]
    curve = fit_curve(doses, responses)
    if curve is None:
        return {"note": "too few doses"}
    lowest, highest = dosed["dose"].min(), dosed["dose"].max()
    if not lowest <= curve.ec50 <= highest:
        side = "above" if curve.ec50 > highest else "below"
        return {"note": f"the EC50 lies {side} the doses tested"}
    return asdict(curve) | {"note": ""}
