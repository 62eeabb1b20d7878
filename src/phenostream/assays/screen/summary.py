"""The summary of a screen: from ended fields to every file of the results. One plate is in memory at a time."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phenostream import results
from phenostream.assays import Job, Progress
from phenostream.assays.screen import hits
from phenostream.assays.screen import reference as normal
from phenostream.assays.screen.clusters import Outliers
from phenostream.assays.screen.gallery import CLUSTER_CELLS_SHOWN, Gallery, Pick, pick_cells
from phenostream.assays.screen.objects import ObjectWriter
from phenostream.assays.screen.plate import (
    Basis,
    Load,
    Plate,
    choose_basis,
    distinguishing,
    group_plates,
    score_field,
    well_row,
)
from phenostream.assays.screen.reference import Fit, Reference
from phenostream.assays.screen.route import detector_name, detector_of
from phenostream.assays.screen.settings import Settings
from phenostream.classification.verdict import INCONCLUSIVE
from phenostream.novelty import Novelty
from phenostream.records import Record
from phenostream.report.page import write_report

WELL_COLUMNS = [
    *("Metadata_Plate", "Metadata_Well", "control", "treatment", "dose", "unit", "status", "fields", "cells"),
    *(
        "cell_loss",
        "outlier_fraction",
        "outlier_low",
        "outlier_high",
        "effect",
        "distance",
        "p_value",
        "q_value",
        "hit",
        "rank",
    ),
    *("features", "reason"),
]
_MEASURES = ("focus", "saturation", "nucleus_diameter", "width", "height", "z_planes", "pixel_size_um")


def well_table(rows: list[dict[str, Any]], baselines: dict[str, hits.Baseline], fdr: float) -> pd.DataFrame:
    numbers = dict.fromkeys(("dose", *WELL_COLUMNS[WELL_COLUMNS.index("cell_loss") : WELL_COLUMNS.index("hit")]), float)
    wells = hits.call_hits(pd.DataFrame(rows, columns=WELL_COLUMNS).astype(numbers), baselines, fdr)
    return wells.assign(features=wells["features"].where(wells["hit"], ""))


def baseline(reference: Reference) -> hits.Baseline:
    return hits.Baseline(reference.null, reference.control_outliers, tuple(reference.held_out))


def summarise(job: Job, records: list[Record], load: Load, folder: Path, novelty: Novelty, progress: Progress) -> None:
    settings, saved = job.recipe.settings, normal.saved_reference(job.recipe, novelty)
    plates = group_plates(records, job.sheet)
    records = [record for plate in plates for records in plate.records.values() for record in records]
    examples = {record.outcome.channels: record.key for record in records if record.outcome.status == "ok"}
    names = list(dict.fromkeys(name for key in examples.values() for name in load(key).feature_names))

    rows: list[dict[str, Any]] = []
    picks: dict[tuple[str, str], Pick] = {}
    baselines, descriptions = {}, {}
    pool = _ControlPool(sum(len(plate.usable_controls) for plate in plates))
    outliers, classifier = Outliers(len(records)), job.recipe.models.get("classifier")
    classes = [*classifier.manifest["classes"], INCONCLUSIVE] if classifier else []
    with ObjectWriter(folder / "objects.parquet", names, classes) as objects:
        for plate in plates:
            basis = choose_basis(plate, load, settings, saved, novelty.fit)
            for well in plate.wells | plate.records:
                row, pick = _score_well(plate, well, basis, load, _Sinks(objects, outliers, folder / "masks", classes))
                rows += [row] if row else []
                picks |= {(plate.name, well): pick} if pick else {}
                progress("Scoring wells", len(rows), sum(len(each.wells) for each in plates))
            descriptions[plate.name] = _describe(plate, basis)
            if basis.reference:
                baselines[plate.name] = baseline(basis.reference)
                pool.add(plate.name, basis)

    wells, clusters = well_table(rows, baselines, settings.fdr), outliers.cluster(CLUSTER_CELLS_SHOWN)
    wells = wells.join(pd.DataFrame(rows, columns=[f"fraction_{name}" for name in classes]).astype(float))
    clusters.cells.to_parquet(folder / "outliers.parquet", index=False)
    for name, on_plate in wells.groupby("Metadata_Plate", sort=False):
        descriptions[name] |= hits.plate_quality(on_plate)
    tables = {
        "fields": results.field_table(records, _MEASURES).assign(qc=[record.qc for record in records]),
        "wells": _with_extras(wells, plates),
        "treatments": hits.pool_treatments(wells),
        "curves": hits.dose_curves(wells),
        "clusters": clusters.table,
    }
    if reference := pool.reference(settings, novelty.fit) or saved:
        normal.reference_model(reference, detector_name(job.recipe)).save(folder / "reference")
    run = _run_record(job, tables, list(descriptions.values()))
    results.write_tables(folder, tables, run)
    write_report(folder / "report.html", run, tables, Gallery(picks, load).draw(wells, clusters.typical))


@dataclass(frozen=True)
class _Sinks:
    """Where each scored field goes."""

    objects: ObjectWriter
    outliers: Outliers
    masks: Path
    classes: list[str]


def _score_well(
    plate: Plate, well: str, basis: Basis, load: Load, sinks: _Sinks
) -> tuple[dict[str, Any] | None, Pick | None]:
    reference = basis.reference
    cutoff = reference.cutoff if reference else np.inf
    scored: list[tuple[Record, np.ndarray]] = []
    shifts: dict[str, float] = defaultdict(float)
    counts = np.zeros(len(sinks.classes), int)
    for record in plate.records.get(well, ()):
        if record.key:
            measured = load(record.key)
            scores = score_field(record, measured, reference)
            sinks.objects.add(record.source, measured, scores, cutoff)
            results.write_bytes(sinks.masks / f"{record.source.field}.tif", measured.mask.tobytes())
            scored.append((record, scores))
            if sinks.classes and record.qc == "pass":
                counts += np.bincount(measured.classes[~measured.on_border], minlength=len(counts))
            if reference and (strange := scores > cutoff).any():
                control = well in plate.wells and plate.wells[well].control == "negative"
                sinks.outliers.add(
                    record, np.flatnonzero(strange), scores, measured.profiles, reference.scorer, control
                )
                for name, shift in reference.scorer.deviations(measured.profiles[strange]).items():
                    shifts[name] += shift * int(strange.sum())
    if well not in plate.wells:
        return None, None
    scores = np.concatenate([np.empty(0, np.float32), *(each[np.isfinite(each)] for _, each in scored)])
    outliers = int((scores > cutoff).sum())
    features = "; ".join(f"{name} {total / outliers:+.1f}" for name, total in distinguishing(shifts))
    shares = {
        f"fraction_{name}": n / counts.sum() for name, n in zip(sinks.classes, counts, strict=True) if counts.any()
    }
    return well_row(plate, well, scores, basis) | {"features": features} | shares, pick_cells(scored, cutoff)


class _ControlPool:
    """The reference that a run saves: its one plate's, or a fit on the controls of all plates like the first."""

    def __init__(self, wells: int) -> None:
        self._wells = wells
        self._first: Basis | None = None
        self._controls: dict[str, np.ndarray] = {}
        self._densities: list[float] = []

    def add(self, plate: str, basis: Basis) -> None:
        self._first = self._first or basis
        if basis.reference and basis.names == self._first.names:
            self._controls |= {f"{plate}/{well}": normal.thin(c, self._wells) for well, c in basis.controls.items()}
            self._densities.append(basis.reference.cells_per_field)

    def reference(self, settings: Settings, fit: Fit) -> Reference | None:
        first = self._first
        if first and len(self._densities) == 1 and first.source == "controls":
            return first.reference
        if not first or not normal.enough(self._controls):
            return None
        density = float(np.median(self._densities))
        return normal.fit_reference(
            first.names, self._controls, settings.scorer, settings.control_outliers, density, fit
        )


def _describe(plate: Plate, basis: Basis) -> dict[str, Any]:
    reference = basis.reference
    return {
        "plate": plate.name,
        "scored_against": basis.source,
        "note": basis.note if any(map(plate.cells, plate.records)) else "no cells were found",
        "scorer": reference and reference.scorer.method,
        "cutoff": reference and reference.cutoff,
        "control_outliers": reference and reference.control_outliers,
        "control_wells": len(basis.controls),
        "constant_features": reference.scorer.constant_features if reference else [],
    }


def _with_extras(wells: pd.DataFrame, plates: list[Plate]) -> pd.DataFrame:
    extras = pd.DataFrame([well.extras for plate in plates for well in plate.wells.values()]).fillna("")
    extras.columns = [f"Metadata_{str(title).removeprefix('Metadata_')}" for title in extras.columns]
    joined = pd.concat([wells, extras], axis=1)
    return joined.loc[:, ~joined.columns.duplicated()]


def _run_record(job: Job, tables: dict[str, pd.DataFrame], plates: list[dict[str, Any]]) -> dict[str, Any]:
    fields, wells = tables["fields"], tables["wells"]
    with_cells = set(fields.loc[fields["status"] == "ok", "Metadata_Plate"])
    z_primes = [plate["z_prime"] for plate in plates if plate.get("z_prime") is not None]
    figures = results.field_figures(fields) | {
        "qc_failed_fields": int((~fields["qc"].isin(["pass", ""])).sum()),
        "wells": len(wells),
        "hits": int(wells["hit"].sum()),
        "z_prime": float(np.median(z_primes)) if z_primes else None,
        "unscored_plates": [p["plate"] for p in plates if p["scored_against"] == "none" and p["plate"] in with_cells],
    }
    run: dict[str, Any] = job.run_record(figures) | {"plates": plates}
    if detector := detector_of(job.recipe):
        run["models"]["detector"] = detector.digest
    return run
