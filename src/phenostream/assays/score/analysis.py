"""The analysis of `score`."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np

from phenostream.assays import Run
from phenostream.assays.score import tables
from phenostream.assays.score.comparisons import Scores, compare_samples
from phenostream.assays.score.previews import distribution_previews, outlier_preview
from phenostream.assays.score.settings import ScoreSettings
from phenostream.data.objects import Objects
from phenostream.data.results import Column, Part, Rows, Summary, Table
from phenostream.data.sources import FieldSource
from phenostream.files.sheets.samples import Sample, Sheet, assign_samples
from phenostream.stages.anomaly.model import load_cell_model

MOST_SHOWN = 60


def analyse(run: Run[ScoreSettings, Sheet]) -> Iterator[Part]:
    """Each cell's score, each sample against normal cells, and the strangest cells."""
    model = load_cell_model(run.recipe.models["model"])
    held_out = model.held_out()
    training_images = set(model.normals.fingerprints.tolist())
    listed = assign_samples({record.source.file: record.source.file for record in run.records}, run.sheet)
    sample_of = {
        record.source: listed.samples.get(record.source.file) or _unlisted_sample(run, record.source)
        for record in run.records
    }
    replicates: dict[Sample, dict[str, Scores]] = {
        sample: defaultdict(list) for sample in (*run.sheet.values(), *sample_of.values())
    }
    learnt = set()
    strangest: list[tuple[float, str, str, int]] = []
    for record, result in run.measured("Comparing"):
        source = record.source
        sample = sample_of[source]
        cells = result.objects
        yield _object_rows(source, sample, cells)
        if "held_out" in result.previews:
            held_out = model.refined_to(result.previews["held_out"])
        if result.details["fingerprint"] in training_images:
            learnt.add(sample)
        if cells.is_usable.any():
            replicates[sample][_replicate(run, source)].append(cells["score"][cells.is_usable])
        scores = cells["score"][result.previews["rows"]].tolist()
        strangest += [(score, source.field, record.key, rank) for rank, score in enumerate(scores)]
        if len(strangest) > 10 * MOST_SHOWN:
            strangest = heapq.nlargest(MOST_SHOWN, strangest)

    samples = {sample: list(map(np.concatenate, each.values())) for sample, each in replicates.items()}
    comparisons = compare_samples(samples, learnt, held_out)
    names = [sample_of[record.source].name for record in run.records]
    yield Table(tables.FIELDS, run.field_table(*tables.MEASURES).assign(sample=names))
    yield Table(tables.COMPARISONS, comparisons)
    for _, field, key, rank in heapq.nlargest(MOST_SHOWN, strangest):
        yield outlier_preview(model, field, run.load(key), rank)
    yield from distribution_previews(samples, held_out.scores)
    by_sample = comparisons[comparisons["sample"] != ""]
    figures = {
        "cells": int(by_sample["cells"].sum()),
        "outliers": int((by_sample["cells"] * by_sample["outlier_fraction"]).round().sum()),
        "samples": len(samples),
        "cutoff": held_out.cutoff,
    }
    yield Summary(figures, listed.notes)


def _unlisted_sample(run: Run[ScoreSettings, Sheet], source: FieldSource) -> Sample:
    """A well, or an image; or for crops, their folder."""
    if "detector" not in run.recipe.models:
        return Sample(str(PurePosixPath(source.file).parent) if "/" in source.file else run.title)
    return Sample(f"{source.plate} {source.well}" if source.well else source.name)


def _replicate(run: Run[ScoreSettings, Sheet], source: FieldSource) -> str:
    """The fields of one well are one replicate."""
    return f"{source.plate}/{source.well}" if source.well and "detector" in run.recipe.models else source.field


def _object_rows(source: FieldSource, sample: Sample, cells: Objects) -> Rows:
    place = {
        "field": source.field,
        "file": source.file,
        "sample": sample.name,
        "Metadata_Plate": source.plate if source.well else "",
        "Metadata_Well": source.well,
    }
    outlier = np.where(cells.is_usable, cells["outlier"], np.nan)
    columns: dict[str, Column] = {**place, **cells.to_columns(), "outlier": outlier}
    return Rows(tables.OBJECTS, tables.OBJECTS.select(columns))
