"""What `run.json` says of each plate: how it was scored, and how good it is."""

from typing import Any

import numpy as np
import pandas as pd

from phenostream.assays.screen.measures import in_words
from phenostream.assays.screen.position import FEWEST_UNRELATED, on_edge, places_of, plate_format
from phenostream.assays.screen.reference import FEWEST_CELLS_IN_A_WELL
from phenostream.assays.screen.scoring import ScoredPlate
from phenostream.data.wells import row_name
from phenostream.stats.replicates import z_prime


def describe_scoring(scored: ScoredPlate) -> dict[str, Any]:
    """What the plate was scored against, and the position effects that were corrected or were too strong to be."""
    basis = scored.basis
    reference = basis.reference
    trends = {in_words(measure): trend for measure, trend in basis.populations.trends.items()}
    if scored.trend:
        trends["score"] = scored.trend
    uncorrected = ", ".join(f"{name} ({trend.too_large[0]})" for name, trend in trends.items() if trend.too_large)
    notes = list(basis.notes)
    if uncorrected and reference:
        notes.append(
            f"not corrected, being too strong to be told from the treatments' effects: trends in {uncorrected}"
        )
    return {
        "plate": scored.plate.name,
        "scored_against": basis.source,
        "note": "; ".join(notes),
        "scorer": reference and reference.scorer.method,
        "cutoff": reference and reference.cutoff,
        "control_outliers": reference and reference.control_outliers,
        "control_wells": len(basis.controls),
        "constant_features": reference.scorer.constant_features if reference else [],
        "corrected": [
            {"measure": measure, "pattern": ", ".join(trend.terms), "fold": round(float(2 ** np.ptp(trend.offsets)), 3)}
            for measure, trend in trends.items()
            if trend.terms and reference
        ],
    }


def plate_quality(wells: pd.DataFrame, note: str) -> dict[str, Any]:
    """Z′, the median effect by row, column and edge among wells that are not hits, and the plate's whole `note`."""
    places = places_of(list(wells["Metadata_Well"]))
    sound = wells["effect"].notna() & (wells["cells"] >= FEWEST_CELLS_IN_A_WELL) & ~wells["left_out"]
    negative = wells.loc[sound & (wells["control"] == "negative"), "outlier_fraction"].to_numpy()
    positive = wells.loc[sound & (wells["control"] == "positive"), "outlier_fraction"].to_numpy()

    inactive = (sound & ~wells["hit"].fillna(False)).to_numpy(bool)
    effect = wells.loc[inactive, "effect"]
    rows, columns = places[inactive].T
    edge = on_edge(places)[inactive]
    edge_effect = None
    if edge.any() and not edge.all():
        edge_effect = float(effect[edge].median() - effect[~edge].median())
    return {
        "note": "; ".join(filter(None, (note, _on_controls(wells), _on_missing(wells)))),
        "left_out_controls": wells.loc[wells["left_out"], "Metadata_Well"].tolist(),
        "shape": list(plate_format(places)),
        "z_prime": z_prime(negative, positive),
        "control_outlier_fraction": float(negative.mean()) if len(negative) else None,
        "row_effects": {row_name(row): value for row, value in effect.groupby(rows).median().items()},
        "column_effects": {str(column + 1): value for column, value in effect.groupby(columns).median().items()},
        "edge_effect": edge_effect,
    }


def _on_missing(wells: pd.DataFrame) -> str:
    """Only of a plate that was imaged: a map often lists plates that are still to come."""
    missing = wells.loc[wells["status"] == "not_acquired", "Metadata_Well"].tolist()
    if not 0 < len(missing) < len(wells):
        return ""
    listed = ", ".join(missing[:6])
    if len(missing) > 6:
        listed += f" and {len(missing) - 6:,} more"
    return f"the map's wells with no images: {listed}"


def _on_controls(wells: pd.DataFrame) -> str:
    """A warning if the controls did not behave as controls should."""
    positives = wells[wells["control"] == "positive"]
    samples = wells[wells["control"] == ""]
    if positives["left_out"].any():
        listed = ", ".join(positives.loc[positives["left_out"], "Metadata_Well"])
        return f"positive controls left out of Z', being no hits: {listed}"
    if positives["q_value"].notna().any() and not (positives["hit"] | positives["toxic"]).any():
        return "none of its positive controls is a hit, so the assay may have failed"
    is_library = samples["treatment"].nunique() >= FEWEST_UNRELATED
    if positives.empty and is_library and samples["hit"].fillna(False).mean() > 2 / 3:
        return "most treatments are hits, so check that the negative controls are what the map says"
    return ""
