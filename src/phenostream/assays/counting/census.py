"""Counting each field's objects by class, and grouping the fields into samples."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenostream.assays import Run
from phenostream.assays.assay import mask_file
from phenostream.assays.counting.coco import CocoFile
from phenostream.assays.counting.settings import Counted
from phenostream.assays.counting.tables import MEASURES, OBJECTS
from phenostream.data.objects import Objects
from phenostream.data.records import Record
from phenostream.data.results import Column, File, Part, Preview, Rows
from phenostream.files.sheets.samples import Sample, Sheet, assign_samples
from phenostream.stages.detection.spec import DetectorSpec

MOST_PICTURES = 200


@dataclass(frozen=True)
class Tally:
    """A field that did not fail."""

    record: Record
    sample: Sample
    counts: np.ndarray
    """Of its objects, by class."""
    whole_counts: np.ndarray
    """Without those that the border cuts."""
    contrast: float
    unevenness: float


@dataclass(frozen=True)
class Census:
    spec: DetectorSpec
    tallies: list[Tally]
    by_sample: dict[Sample, list[Tally]]
    """Every sample of the sheet, then every image that the sheet leaves out."""
    fields: pd.DataFrame
    notes: list[str]


def take_census(run: Run[Counted, Sheet]) -> Generator[Part, None, Census]:
    """Yields each field's objects, mask and preview, and returns the counts."""
    spec = DetectorSpec.of(run.recipe.models["model"])
    listed = assign_samples({record.source.file: record.source.file for record in run.records}, run.sheet)
    samples = {
        record.source: listed.samples.get(record.source.file, Sample(record.source.name)) for record in run.records
    }
    preview_step = 1 + sum(bool(record.key) for record in run.records) // MOST_PICTURES
    coco = CocoFile(spec.classes, run.records)
    tallies = []
    yield coco.start()
    for number, (record, result) in enumerate(run.measured("Counting")):
        objects = result.objects
        counts = np.bincount(objects.classes, minlength=len(spec.classes))
        whole_counts = np.bincount(objects.classes[~objects["on_border"]], minlength=len(spec.classes))
        light = result.number("contrast"), result.number("unevenness")
        tallies.append(Tally(record, samples[record.source], counts, whole_counts, *light))
        yield _object_rows(record, samples[record.source], objects)
        yield coco.add(record, objects)
        if run.settings.masks:
            yield File(mask_file(record.source.field), objects.label_file)
        if number % preview_step == 0:
            caption = ", ".join(f"{count} {name}" for name, count in zip(spec.classes, counts, strict=True) if count)
            yield Preview("field", result.previews["overlay"].tobytes(), record.source.field, caption)
    yield coco.end()

    by_sample: dict[Sample, list[Tally]] = {sample: [] for sample in (*run.sheet.values(), *samples.values())}
    for tally in tallies:
        by_sample[tally.sample].append(tally)
    unlisted = [source.file for source in samples if run.sheet and source.file not in listed.samples]
    fields = run.field_table(*MEASURES).assign(sample=[samples[record.source].name for record in run.records])
    return Census(spec, tallies, by_sample, fields, [*listed.notes, *_notes(unlisted, by_sample)])


def _object_rows(record: Record, sample: Sample, objects: Objects) -> Rows:
    micron = record.outcome.pixel_size_um or np.nan
    widths, heights = (objects.boxes[:, 2:] - objects.boxes[:, :2]).T * micron
    part_of = objects.columns.get("part_of")
    columns: dict[str, Column] = {
        "field": record.source.field,
        "file": record.source.file,
        "sample": sample.name,
        **objects.to_columns(),
        "area_um2": objects["area"] * micron**2,
        "width_um": widths,
        "height_um": heights,
        "part_of": None if part_of is None else np.where(part_of, part_of, np.nan),
    }
    return Rows(OBJECTS, OBJECTS.select(columns))


def _notes(unlisted: list[str], by_sample: dict[Sample, list[Tally]]) -> Iterator[str]:
    if unlisted:
        images = f"{len(unlisted)} images, such as {unlisted[0]},"
        yield f"{images} are not in the sample sheet; each is a sample of its own."
    absent = [sample.name for sample, tallies in by_sample.items() if not tallies]
    if absent:
        yield f"{len(absent)} samples, such as {absent[0]}, have no image that could be read."
