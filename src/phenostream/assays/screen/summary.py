"""The summary of a screen: from ended fields to every file of the results. One plate is in memory at a time."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phenostream.assays import Job, Progress
from phenostream.assays.screen import quality, treatments
from phenostream.assays.screen import reference as normal
from phenostream.assays.screen.basis import choose_basis
from phenostream.assays.screen.clusters import Outliers, distinguishing
from phenostream.assays.screen.gallery import CLUSTER_CELLS_SHOWN, Gallery, Pick, pick_cells
from phenostream.assays.screen.measures import DENSITY, is_large
from phenostream.assays.screen.objects import ObjectWriter
from phenostream.assays.screen.page import screen_page
from phenostream.assays.screen.plate import Load, Plate, group_plates
from phenostream.assays.screen.pool import ControlPool
from phenostream.assays.screen.route import detector_name, detector_of
from phenostream.assays.screen.scoring import ScoredPlate, score_plate
from phenostream.assays.screen.wells import baseline, scored_row, well_table
from phenostream.data.records import Record
from phenostream.files import results
from phenostream.report.rendering import write_page
from phenostream.stages.classification.verdict import INCONCLUSIVE
from phenostream.stages.novelty import Novelty

_MEASURES = ("focus", "saturation", "nucleus_diameter", "width", "height", "z_planes", "pixel_size_um")


def summarise(job: Job, records: list[Record], load: Load, folder: Path, novelty: Novelty, progress: Progress) -> None:
    settings, saved = job.recipe.settings, normal.saved_reference(job.recipe, novelty)
    plates = group_plates(records, job.sheet)
    records = [record for plate in plates for records in plate.records.values() for record in records]
    examples = {record.outcome.channels: record.key for record in records if record.outcome.status == "ok"}
    names = list(dict.fromkeys(name for key in examples.values() for name in load(key).feature_names))

    rows: list[dict[str, Any]] = []
    picks: dict[tuple[str, str], Pick] = {}
    baselines, descriptions = {}, {}
    pool = ControlPool(sum(len(plate.usable_controls) for plate in plates))
    classifier = job.recipe.models.get("classifier")
    classes = [*classifier.manifest["classes"], INCONCLUSIVE] if classifier else []
    well_count = sum(len(plate.wells) for plate in plates)
    with (
        ObjectWriter(folder / "objects.parquet", names, classes) as objects,
        tempfile.TemporaryFile(dir=folder) as scratch,
    ):
        sinks = _Sinks(objects, Outliers(scratch), folder / "masks", classes)
        for plate in plates:
            scored = score_plate(plate, choose_basis(plate, load, settings, saved, novelty.fit), load)
            for well in plate.wells | plate.records:
                details, pick = _write_well(scored, well, load, sinks)
                if well in plate.wells:
                    rows.append(scored_row(scored, well) | details)
                    picks |= {(plate.name, well): pick} if pick else {}
                progress("Scoring wells", len(rows), well_count)
            descriptions[plate.name] = quality.describe_scoring(scored)
            pool.add(scored)
            if found := baseline(scored):
                baselines[plate.name] = found
        clusters = sinks.outliers.cluster(CLUSTER_CELLS_SHOWN)

    wells = well_table(rows, baselines, settings.fdr)
    wells = wells.join(pd.DataFrame(rows, columns=[f"fraction_{name}" for name in classes]).astype(float))
    clusters.cells.to_parquet(folder / "outliers.parquet", index=False)
    for name, on_plate in wells.groupby("Metadata_Plate", sort=False):
        descriptions[name] |= quality.plate_quality(on_plate, descriptions[name]["note"])
    checks = {"qc": [record.qc for record in records], "artefact": [record.outcome.artefact for record in records]}
    tables = {
        "fields": results.field_table(records, _MEASURES).assign(**checks).astype({"artefact": float}),
        "wells": _with_extras(wells, plates),
        "treatments": treatments.pool_treatments(wells),
        "curves": treatments.dose_curves(wells),
        "clusters": clusters.table,
    }
    if reference := pool.reference(settings, novelty.fit) or saved:
        normal.reference_model(reference, detector_name(job.recipe)).save(folder / "reference")
    run = _run_record(job, tables, list(descriptions.values()))
    results.write_tables(folder, tables, run)
    write_page(screen_page(run, tables, Gallery(picks, load).draw(wells, clusters.typical)), folder)


@dataclass(frozen=True)
class _Sinks:
    """Where each scored field goes."""

    objects: ObjectWriter
    outliers: Outliers
    masks: Path
    classes: list[str]


def _write_well(scored: ScoredPlate, well: str, load: Load, sinks: _Sinks) -> tuple[dict[str, Any], Pick | None]:
    """Writes a well's objects and masks. Returns its `features` and class fractions, and the cells to be shown."""
    plate, basis, reference = scored.plate, scored.basis, scored.basis.reference
    cutoff = reference.cutoff if reference else np.inf
    is_control = well in basis.controls
    describe_all = bool(reference) and well in plate.wells and _is_shifted_as_a_whole(scored, well, cutoff)
    fields: list[tuple[Record, np.ndarray]] = []
    shifts: dict[str, float] = defaultdict(float)
    described = 0
    counts = np.zeros(len(sinks.classes), int)
    for record in plate.records.get(well, ()):
        if not record.key:
            continue
        measured, scores = load(record.key), scored.of_field(record)
        fields.append((record, scores))
        sinks.objects.add(record.source, measured, scores, cutoff)
        results.write_bytes(sinks.masks / f"{record.source.field}.tif", measured.mask.tobytes())
        if sinks.classes and record.is_scorable:
            counts += np.bincount(measured.classes[measured.usable], minlength=len(counts))
        strange = np.flatnonzero(scores > cutoff)
        telling = np.flatnonzero(np.isfinite(scores)) if describe_all else strange
        if not reference or not len(telling):
            continue
        profiles = basis.profiles(well, measured)
        if len(strange):
            sinks.outliers.add(record, strange, profiles, reference.scorer, is_control)
        for name, shift in reference.scorer.deviations(profiles[telling]).items():
            shifts[name] += shift * len(telling)
        described += len(telling)
    details: dict[str, Any] = {"features": distinguishing({name: total / described for name, total in shifts.items()})}
    if counts.any():
        details |= {f"fraction_{name}": count / counts.sum() for name, count in zip(sinks.classes, counts, strict=True)}
    return details, pick_cells(fields, cutoff)


def _is_shifted_as_a_whole(scored: ScoredPlate, well: str, cutoff: float) -> bool:
    """Whether the well's few outliers would give the wrong idea of what sets it apart."""
    shifts = scored.shifts(well)
    shifted = any(is_large(measure, shift) for measure, shift in shifts.items() if measure != DENSITY)
    scores = scored.of_well(well)
    return shifted and 2 * int((scores > cutoff).sum()) < len(scores)


def _with_extras(wells: pd.DataFrame, plates: list[Plate]) -> pd.DataFrame:
    extras = pd.DataFrame([well.extras for plate in plates for well in plate.wells.values()]).fillna("")
    extras.columns = [f"Metadata_{str(title).removeprefix('Metadata_')}" for title in extras.columns]
    joined = pd.concat([wells, extras], axis=1)
    return joined.loc[:, ~joined.columns.duplicated()]


def _run_record(job: Job, tables: dict[str, pd.DataFrame], plates: list[dict[str, Any]]) -> dict[str, Any]:
    fields, wells = tables["fields"], tables["wells"]
    imaged = set(fields.loc[fields["status"] != "failed", "Metadata_Plate"])
    z_primes = [plate["z_prime"] for plate in plates if plate.get("z_prime") is not None]
    is_scored = wells["hit"].notna().any()
    figures = results.field_figures(fields) | {
        "qc_failed_fields": int((~fields["qc"].isin(["pass", "artefact", ""])).sum()),
        "artefact_fields": int((fields["qc"] == "artefact").sum()),
        "wells": len(wells),
        "hits": int(wells["hit"].sum()) if is_scored else None,
        "toxic": int(wells["toxic"].sum()) if is_scored else None,
        "z_prime": float(np.median(z_primes)) if z_primes else None,
        "unscored_plates": [p["plate"] for p in plates if p["scored_against"] == "none" and p["plate"] in imaged],
    }
    run: dict[str, Any] = job.run_record(figures) | {"plates": plates}
    if detector := detector_of(job.recipe):
        run["models"]["detector"] = detector.digest
    return run
