"""The rows of `wells.csv`."""

from typing import Any

import numpy as np
import pandas as pd

from phenostream.assays.screen import hits
from phenostream.assays.screen.measures import DENSITY, least_shift
from phenostream.assays.screen.plate import Plate
from phenostream.assays.screen.reference import FEWEST_CELLS_IN_A_WELL
from phenostream.assays.screen.scoring import ScoredPlate
from phenostream.stats.proportions import wilson

_PLACE = ["Metadata_Plate", "Metadata_Well", "control", "treatment", "dose", "unit", "status", "fields", "cells"]
_NUMBERS = ["cell_loss", "outlier_fraction", "outlier_low", "outlier_high", "effect", "distance", "p_value", "q_value"]
_CALLS = ["hit", "rank", "features", "reason", "toxic", "evidence", "left_out", "artefact"]


def counted_row(plate: Plate, well: str) -> dict[str, Any]:
    """The columns that need no scores."""
    entry = plate.wells[well]
    records = plate.records.get(well, [])
    cells = plate.cells(well)
    fields = sum(record.counts for record in records)
    if not records:
        status = "not_acquired"
    elif cells:
        status = "ok"
    elif all(record.counts or record.outcome.status == "empty" for record in records):
        status = "empty"
    else:
        status = "failed"
    reasons = (record.outcome.reason for record in records if not record.counts or record.outcome.artefact)
    return {
        "Metadata_Plate": plate.name,
        "Metadata_Well": well,
        "control": entry.control,
        "treatment": entry.treatment,
        "dose": entry.dose,
        "unit": entry.unit,
        "status": status,
        "fields": fields,
        "cells": cells,
        "artefact": 1 - plate.fields_seen(well) / fields if fields else 0.0,
        "reason": "; ".join(dict.fromkeys(reasons)),
    }


def scored_row(scored: ScoredPlate, well: str) -> dict[str, Any]:
    """The columns that need nothing from other plates."""
    plate = scored.plate
    basis = scored.basis
    reference = basis.reference
    row: dict[str, Any] = counted_row(plate, well) | {"left_out": well in basis.left_out}
    reasons: list[str] = [row["reason"]]
    if well in basis.left_out:
        reasons.append(f"a negative control that is left out: {basis.left_out[well]}")
    if not reference:
        reasons.append(basis.notes[0] if row["status"] == "ok" else "")
    elif row["status"] == "ok" and row["cells"] < FEWEST_CELLS_IN_A_WELL:
        reasons.append(f"phenotype not tested: fewer than {FEWEST_CELLS_IN_A_WELL} cells")
    row["reason"] = "; ".join(filter(None, reasons))
    if not reference:
        return row

    row |= {hits.FOLD + measure: 2**shift for measure, shift in scored.shifts(well).items()}
    if plate.fields_seen(well):
        row["cell_loss"] = 1 - row["cells"] / plate.fields_seen(well) / reference.cells_per_field
    scores = scored.of_well(well)
    if len(scores):
        outliers = int((scores > reference.cutoff).sum())
        row["outlier_fraction"] = outliers / len(scores)
        row["outlier_low"], row["outlier_high"] = wilson(outliers, len(scores))
        row["effect"] = reference.effect(scores)
        winsorised = np.minimum(scores, np.quantile(scores, 0.95))
        row["distance"] = float(winsorised.mean()) / 2**reference.null.mean
    return row


def baseline(scored: ScoredPlate) -> hits.Baseline | None:
    """What the plate's wells are tested against, or None if it had no reference to be scored with."""
    basis = scored.basis
    reference = basis.reference
    if not reference:
        return None
    bulk = basis.populations.plate_nulls()
    return hits.Baseline(reference.null, reference.control_outliers, tuple(basis.controls), reference.population, bulk)


def well_table(rows: list[dict[str, Any]], baselines: dict[str, hits.Baseline], fdr: float) -> pd.DataFrame:
    """The wells of a whole screen, with their calls."""
    folds = list(dict.fromkeys(name for row in rows for name in row if name.startswith(hits.FOLD)))
    wells = pd.DataFrame(rows, columns=[*_PLACE, *_NUMBERS, *_CALLS, *folds])
    types = dict.fromkeys(["dose", "artefact", *_NUMBERS, *folds], float) | {"left_out": bool}
    wells = wells.astype(types)
    wells = hits.call_hits(wells, baselines, fdr)
    hit = wells["hit"].fillna(False)
    failed_positives = _failed_positives(wells)
    remarks = _remarks(wells, fdr) | failed_positives
    reasons = ["; ".join(filter(None, (remarks.get(index), reason))) for index, reason in wells["reason"].items()]
    left_out = wells["left_out"] | wells.index.isin(list(failed_positives))
    return wells.assign(features=wells["features"].where(hit, ""), reason=reasons, left_out=left_out)


def _remarks(wells: pd.DataFrame, fdr: float) -> dict[int, str]:
    """What there is to say of wells besides their being hits, by row."""
    remarks = {}
    density_column = hits.FOLD + DENSITY
    densities = wells.reindex(columns=[density_column])[density_column]  # NaN if no plate has the column.
    scored = wells[wells["hit"].notna()]
    for row, well in zip(scored.index, scored.itertuples(), strict=True):
        density = densities[row]
        if well.toxic:
            remarks[row] = f"toxic: {well.cell_loss:.0%} fewer cells than the controls"
        elif well.hit or well.control == "negative":
            continue
        elif np.log2(density) <= -least_shift(DENSITY):
            remarks[row] = f"may be toxic: {well.cell_loss:.0%} fewer cells, but the counts vary too much to be sure"
        elif max(density, 1 / density) >= hits.NOTABLE_DENSITY and well.cells >= FEWEST_CELLS_IN_A_WELL:
            remarks[row] = f"differs only in density: {density:.2g}x the controls' cells"
        elif well.q_value <= fdr:
            remarks[row] = "its treatment differs from the controls, but this well by too little to be a hit"
    return remarks


def _failed_positives(wells: pd.DataFrame) -> dict[int, str]:
    """The positive controls that did nothing, on plates where at least two thirds of them are hits. By row."""
    positives = wells[(wells["control"] == "positive") & wells["q_value"].notna()].astype({"hit": bool})
    replicates = positives.groupby(["Metadata_Plate", *hits.CONDITION], dropna=False)
    hit_share = replicates["hit"].transform("mean")
    failed = positives.index[(hit_share >= 2 / 3) & ~positives["hit"]]
    return dict.fromkeys(failed, "left out of Z', being unlike the other positive controls")
