"""The files of `score`."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa

from phenostream.assays import Job, Progress
from phenostream.assays.score import comparisons
from phenostream.assays.score.route import Scores
from phenostream.data.records import Record
from phenostream.files import results
from phenostream.files.sheets.samples import Sample, assign_samples
from phenostream.report import cell_pictures, charts, overlays, static
from phenostream.stages.anomaly.model import CellModel, load_cell_model
from phenostream.stages.novelty import Novelty
from phenostream.stats.replicates import benjamini_hochberg

MOST_SHOWN = 60
_SCHEMA = {
    **dict.fromkeys(("field", "file", "sample", "Metadata_Plate", "Metadata_Well"), pa.string()),
    "object": pa.int32(),
    "class": pa.string(),
    **dict.fromkeys(("confidence", "x0", "y0", "x1", "y1"), pa.float32()),
    "on_border": pa.bool_(),
    "score": pa.float32(),
    "outlier": pa.bool_(),
}
Images = dict[str, list[np.ndarray]]


def _unlisted_sample(job: Job, record: Record) -> Sample:
    """A well, or an image; or for crops, their folder."""
    source = record.source
    if "detector" not in job.recipe.models:
        return Sample(str(PurePosixPath(source.file).parent) if "/" in source.file else job.title)
    return Sample(f"{source.plate} {source.well}" if source.well else source.name)


def summarise(
    job: Job, records: list[Record], load: Callable[[str], Scores], folder: Path, novelty: Novelty, progress: Progress
) -> None:
    model, records = load_cell_model(job.recipe.models["model"]), sorted(records, key=lambda each: each.source.field)
    held_out, held_images, cutoff = model.reference(job.recipe.settings.refine)
    samples: dict[Sample, Images] = {sample: defaultdict(list) for sample in job.sheet.values()}
    names, strangest, known = [], [], set(model.normals.fingerprints.tolist())
    learnt: set[Sample] = set()
    listed = assign_samples({record.source.file: record.source.file for record in records}, job.sheet)
    with results.ObjectFile(folder, _SCHEMA) as objects:
        for number, record in enumerate(records):
            source = record.source
            sample = listed.samples.get(source.file) or _unlisted_sample(job, record)
            images = samples.setdefault(sample, defaultdict(list))
            names.append(sample.name)
            if record.key:
                found = load(record.key)
                learnt |= {sample} if found.fingerprint in known else set()
                place = source.field, source.file, sample.name, source.plate if source.well else "", source.well
                outlier = np.where(found.on_border, np.nan, found.scores > cutoff)
                described = np.arange(1, len(outlier) + 1), np.array(found.classes, object), found.confidence
                objects.add(*place, *described, *found.boxes.T, found.on_border, found.scores, outlier)
                if len(scored := found.scores[~found.on_border]):
                    is_well = source.well and "detector" in job.recipe.models
                    images[f"{source.plate}/{source.well}" if is_well else source.field].append(scored)
                strangest += [(float(found.scores[row]), number, rank) for rank, row in enumerate(found.shown)]
                strangest = heapq.nlargest(MOST_SHOWN, strangest) if len(strangest) > 10 * MOST_SHOWN else strangest
            progress("Comparing", number + 1, len(records))

    normal = [held_out[held_images == image] for image in np.unique(held_images)]
    table = _compare(
        {sample: list(map(np.concatenate, each.values())) for sample, each in samples.items()}, learnt, normal, cutoff
    )
    fields = results.field_table(records, ("width", "height", "pixel_size_um")).assign(sample=names)
    own = table[table["sample"] != ""]
    figures = {
        "cells": int(own["cells"].sum()),
        "outliers": int((own["cells"] * own["outlier_fraction"]).round().sum()),
    }
    run = job.run_record(results.field_figures(fields) | figures | {"samples": len(samples), "cutoff": cutoff})
    results.write_tables(folder, {"fields": fields, "comparisons": table}, run)

    shown = [(records[number], rank) for score, number, rank in heapq.nlargest(MOST_SHOWN, strangest) if score > cutoff]
    parts = "its reconstruction, its nearest normal cell," if model.draws else "its nearest normal cell"
    sections = [
        static.section(
            "The strangest cells",
            static.note(
                f"Each cell, turned upright; {parts} and where the first two differ." if shown else "No outliers."
            ),
            static.gallery((_explained(model, record, load(record.key), rank) for record, rank in shown), 330),
        ),
        static.section(
            "Samples",
            static.table(table.drop(columns=["outlier_low", "outlier_high"])),
            static.note(
                "The effect is the chance that a cell is stranger than a normal one. The KS test takes cells to "
                "be independent; p and q take images or wells as the replicates."
            ),
            charts.row(_distributions(samples, held_out)),
        ),
        static.failures(fields),
    ]
    totals = {"Cells": figures["cells"], "Outliers": figures["outliers"], "Cutoff": cutoff}
    static.write_page(folder / "report.html", "score", job.title, totals, [*job.notes, *listed.notes], sections)


def _compare(
    samples: dict[Sample, list[np.ndarray]], learnt: set[Sample], normal: list[np.ndarray], cutoff: float
) -> pd.DataFrame:
    """Each sample, then each condition as a whole, against the sheet's other controls or the model's held-out cells."""
    # Against cells that the model has learnt, any other would look strange.
    fresh = [sample for sample in samples if sample.control and sample not in learnt]

    def row(name: str, condition: str, members: list[Sample]) -> dict:
        controls = [each for sample in fresh if sample not in members for each in samples[sample]]
        images = [each for sample in members for each in samples[sample]]
        enough = len(controls) >= comparisons.FEWEST_IMAGES
        found = comparisons.compare(images, controls if enough else normal, cutoff)
        if learnt.intersection(members):
            found["note"] = "the model learnt from these images, so their scores are too low"
        return {"sample": name, "condition": condition, "against": "controls" if enough else "model", **found}

    conditions = dict.fromkeys(sample.condition for sample in samples if sample.condition and not sample.control)
    rows = [row(sample.name, sample.condition, [sample]) for sample in samples]
    rows += [row("", name, [sample for sample in samples if sample.condition == name]) for name in conditions]
    table = pd.DataFrame(rows, columns=comparisons.COLUMNS).astype(dict.fromkeys(comparisons.COLUMNS[5:-1], float))
    table["q_value"] = (
        table["p_value"].dropna().groupby(table["sample"] == "").transform(lambda p: benjamini_hochberg(p.to_numpy()))
    )
    return table


def _explained(model: CellModel, record: Record, found: Scores, rank: int) -> tuple[str, str, bytes]:
    cell = found.crops[rank].astype(np.float32)
    others = [*(model.decode(found.codes[[rank]]) if model.draws else ()), *model.nearest(found.features[[rank]])]
    strip = np.hstack([*map(cell_pictures.picture, [cell, *others]), cell_pictures.difference(cell, others[0])])
    which = f", object {found.shown[rank] + 1}" if len(found.scores) > 1 else ""
    return f"{found.scores[found.shown[rank]]:.3g}", record.source.field + which, overlays.jpeg(strip)


def _distributions(samples: dict[Sample, Images], normal: np.ndarray) -> str:
    pooled: Images = defaultdict(list)
    for sample, images in samples.items():
        pooled[sample.condition or sample.name] += [each for parts in images.values() for each in parts]
    shares = np.linspace(0, 1, 51)
    scores = {name: np.concatenate(parts) for name, parts in pooled.items() if parts}
    names = sorted(scores, key=lambda name: np.median(scores[name]))
    lines = [
        charts.Line(name, np.log2(np.quantile(scores[name], shares)), shares)
        for name in names[:: -1 - len(names) // 12]
    ]
    lines.append(charts.Line("held-out normal cells", np.log2(np.quantile(normal, shares)), shares, colour="#1c2330"))
    return charts.chart("Scores", "log₂ score", "Share of cells below", lines)
