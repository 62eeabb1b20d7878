"""The analysis of a screen. One plate's controls, and one field's cells, are in memory at a time."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from phenostream.assays import Run
from phenostream.assays.assay import model_files
from phenostream.assays.screen import quality, tables, treatments
from phenostream.assays.screen.basis import choose_basis
from phenostream.assays.screen.cells import CellWalk
from phenostream.assays.screen.clusters import Outliers
from phenostream.assays.screen.gallery import CLUSTER_CELLS_SHOWN, Gallery, Pick
from phenostream.assays.screen.plate import Plate, group_plates
from phenostream.assays.screen.pool import ControlPool
from phenostream.assays.screen.reference import detector_name, reference_model, saved_reference
from phenostream.assays.screen.route import detector_of
from phenostream.assays.screen.scoring import score_plate
from phenostream.assays.screen.settings import ScreenSettings
from phenostream.assays.screen.wells import baseline, scored_row, well_table
from phenostream.data.results import Part, Rows, Summary, Table
from phenostream.data.schemas import Schema
from phenostream.files.sheets.platemap import PlateMap
from phenostream.stages.classification.verdict import INCONCLUSIVE


def analyse(run: Run[ScreenSettings, PlateMap]) -> Iterator[Part]:
    """Score each plate against its controls, then call hits over the whole screen."""
    saved = saved_reference(run.recipe)
    plates = group_plates(run.records, run.sheet)
    # From here on the records are in the plates' order, and have their QC.
    run = replace(run, records=[record for plate in plates for well in plate.records.values() for record in well])
    classifier = run.recipe.models.get("classifier")
    classes = [*classifier.manifest["classes"], INCONCLUSIVE] if classifier else []
    schema = _object_schema(run, bool(classifier))
    yield Rows(schema, {"object": np.empty(0)})  # The file has these columns even if no field has a cell.

    rows: list[dict[str, Any]] = []
    picks: dict[tuple[str, str], Pick] = {}
    baselines = {}
    descriptions = {}
    pool = ControlPool(sum(len(plate.usable_controls) for plate in plates))
    well_count = sum(len(plate.wells) for plate in plates)
    with tempfile.TemporaryFile() as scratch:
        walk = CellWalk(run.load, schema, classes, Outliers(scratch))
        for plate in plates:
            scored = score_plate(plate, choose_basis(plate, run.load, run.settings, saved), run.load)
            for well in plate.wells | plate.records:
                cells = yield from walk.well(scored, well)
                if well in plate.wells:
                    rows.append(scored_row(scored, well) | cells.columns)
                    picks |= {(plate.name, well): cells.pick} if cells.pick else {}
                run.progress("Scoring wells", len(rows), well_count)
            descriptions[plate.name] = quality.describe_scoring(scored)
            pool.add(scored)
            plate_baseline = baseline(scored)
            if plate_baseline:
                baselines[plate.name] = plate_baseline
        clusters = walk.outliers.cluster(CLUSTER_CELLS_SHOWN)

    wells = well_table(rows, baselines, run.settings.fdr)
    wells = wells.join(pd.DataFrame(rows, columns=[f"fraction_{name}" for name in classes]).astype(float))
    for name, on_plate in wells.groupby("Metadata_Plate", sort=False):
        descriptions[name] |= quality.plate_quality(on_plate, descriptions[name]["note"])
    fields = run.field_table(*tables.MEASURES, "artefact").assign(qc=[record.qc for record in run.records])
    yield Table(tables.FIELDS, fields)
    yield Table(tables.WELLS, _with_extras(wells, plates))
    yield Table(tables.TREATMENTS, treatments.pool_treatments(wells))
    yield Table(tables.CURVES, treatments.dose_curves(wells))
    yield Table(tables.CLUSTERS, clusters.table)
    yield Table(tables.OUTLIERS, clusters.cells)
    reference = pool.reference(run.settings) or saved
    if reference:
        yield from model_files("reference", reference_model(reference, detector_name(run.recipe)))
    yield from Gallery(picks, run.load).previews(wells, clusters.typical)
    yield _summary(run, fields, wells, list(descriptions.values()))


def _object_schema(run: Run[ScreenSettings, PlateMap], has_classes: bool) -> Schema:
    """With the features of every set of channels in the run. A plate without one of the channels has nulls there."""
    examples = {record.outcome.channels: record.key for record in run.records if record.outcome.status == "ok"}
    features = [name for key in examples.values() for name in run.load(key).objects.feature_names]
    return tables.OBJECTS.including([*features, "class_confidence"] if has_classes else features)


def _with_extras(wells: pd.DataFrame, plates: list[Plate]) -> pd.DataFrame:
    extras = pd.DataFrame([well.extras for plate in plates for well in plate.wells.values()]).fillna("")
    extras.columns = [f"Metadata_{str(title).removeprefix('Metadata_')}" for title in extras.columns]
    joined = pd.concat([wells, extras], axis=1)
    return joined.loc[:, ~joined.columns.duplicated()]


def _summary(
    run: Run[ScreenSettings, PlateMap], fields: pd.DataFrame, wells: pd.DataFrame, plates: list[dict[str, Any]]
) -> Summary:
    imaged = set(fields.loc[fields["status"] != "failed", "Metadata_Plate"])
    z_primes = [plate["z_prime"] for plate in plates if plate.get("z_prime") is not None]
    is_scored = wells["hit"].notna().any()
    figures = {
        "qc_failed_fields": int((~fields["qc"].isin(["pass", "artefact", ""])).sum()),
        "artefact_fields": int((fields["qc"] == "artefact").sum()),
        "wells": len(wells),
        "hits": int(wells["hit"].sum()) if is_scored else None,
        "toxic": int(wells["toxic"].sum()) if is_scored else None,
        "z_prime": float(np.median(z_primes)) if z_primes else None,
        "unscored_plates": [p["plate"] for p in plates if p["scored_against"] == "none" and p["plate"] in imaged],
    }
    detector = detector_of(run.recipe)
    models = run.model_digests | ({"detector": detector.digest} if detector else {})
    return Summary(figures, details={"plates": plates, "models": models})
