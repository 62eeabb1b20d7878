"""The files that `detect` and `fitness` both write."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from phenostream.assays import Job, Progress
from phenostream.assays.counting.route import Found
from phenostream.data.records import Record
from phenostream.files import results
from phenostream.files.sheets.samples import Assignment, Sample, assign_samples
from phenostream.report import overlays, static
from phenostream.stages.detection.spec import DetectorSpec

MOST_PICTURES = 200
_SCHEMA = {
    **dict.fromkeys(("field", "file", "sample"), pa.string()),
    "object": pa.int32(),
    "class": pa.string(),
    **dict.fromkeys(("confidence", "class_confidence", "x0", "y0", "x1", "y1"), pa.float32()),
    **dict.fromkeys(("area", "area_um2", "width_um", "height_um"), pa.float32()),
    "on_border": pa.bool_(),
    "part_of": pa.int32(),
    "mask_rle": pa.string(),
}


@dataclass(frozen=True)
class Tally:
    """A field's objects, counted by class."""

    record: Record
    sample: Sample
    listed: bool
    everything: np.ndarray
    whole: np.ndarray
    """Without those that the border cuts."""
    light: dict[str, float]


@dataclass(frozen=True)
class Summary:
    job: Job
    spec: DetectorSpec
    tallies: list[Tally]
    """Of every field, failed ones too."""
    load: Callable[[str], Found]
    folder: Path
    assignment: Assignment

    @classmethod
    def start(
        cls, job: Job, records: list[Record], load: Callable[[str], Found], folder: Path, progress: Progress
    ) -> "Summary":
        """Writes the objects, the masks and the COCO file, one field at a time."""
        assignment = assign_samples({record.source.file: record.source.file for record in records}, job.sheet)
        summary = cls(job, DetectorSpec.of(job.recipe.models["model"]), [], load, folder, assignment)
        records = sorted(records, key=lambda record: record.source.field)
        with (
            results.ObjectFile(folder, _SCHEMA) as objects,
            (folder / "detections.json").open("w", encoding="utf-8") as coco,
        ):
            annotations = _CocoWriter(coco, summary.spec, records)
            for number, record in enumerate(records, 1):
                found = load(record.key) if record.key else None
                summary.tallies.append(tally := summary._tally(record, found))
                if found:
                    objects.add(*_object_columns(tally, found, summary.spec))
                    annotations.add(number, found)
                    if len(found.mask):
                        results.write_bytes(folder / "masks" / f"{record.source.field}.tif", found.mask.tobytes())
                progress("Counting", number, len(records))
            coco.write("]}\n")
        return summary

    def _tally(self, record: Record, found: Found | None) -> Tally:
        listed = self.assignment.samples.get(record.source.file)
        classes, cut = (found.classes, found.on_border) if found else (np.empty(0, int), np.empty(0, bool))
        counts = (np.bincount(each, minlength=len(self.spec.classes)) for each in (classes, classes[~cut]))
        own = Sample(record.source.name)
        return Tally(record, listed or own, bool(listed), next(counts), next(counts), found.light if found else {})

    @property
    def measured(self) -> list[Tally]:
        return [tally for tally in self.tallies if tally.record.key]

    def by_sample(self) -> dict[Sample, list[Tally]]:
        """Every sample of the sheet, then every image that it leaves out; each with its fields that did not fail."""
        samples: dict[Sample, list[Tally]] = {
            s: [] for s in (*self.job.sheet.values(), *(t.sample for t in self.tallies))
        }
        for tally in self.measured:
            samples[tally.sample].append(tally)
        return samples

    def finish(
        self,
        tables: dict[str, pd.DataFrame],
        figures: dict[str, Any],
        sections: list[str],
        flags: list[str] | None = None,
    ) -> None:
        """`flags` has a text for each field."""
        records = [tally.record for tally in self.tallies]
        fields = results.field_table(records, ("saturation", "width", "height", "z_planes", "pixel_size_um"))
        fields["sample"] = [tally.sample.name for tally in self.tallies]
        if flags:
            fields["flag"] = flags
        notes = list(self._notes())
        run: dict[str, Any] = self.job.run_record(results.field_figures(fields) | figures) | {"notes": notes}
        results.write_tables(self.folder, {"fields": fields, **tables}, run)

        shown = self.measured[:: 1 + len(self.measured) // MOST_PICTURES]
        pictures = ((t.record.source.field, self._caption(t), self.load(t.record.key).overlay.tobytes()) for t in shown)
        sections = [
            *sections,
            static.failures(fields),
            static.section(
                "Images" if len(shown) == len(self.measured) else f"{len(shown)} of {len(self.measured):,} images",
                static.legend(dict(zip(self.spec.classes, overlays.colours(len(self.spec.classes)), strict=True))),
                static.gallery(pictures),
            ),
        ]
        totals = {"Images": len(fields), "Objects": fields["objects"].sum(), "Failed": run["summary"]["failed_fields"]}
        static.write_page(self.folder / "report.html", self.job.recipe.assay, self.job.title, totals, notes, sections)

    def _notes(self) -> Iterator[str]:
        yield from self.job.notes
        yield from self.assignment.notes
        if self.job.sheet and (left := [t.record.source.file for t in self.tallies if not t.listed]):
            yield f"{len(left)} images, such as {left[0]}, are not in the sample sheet; each is a sample of its own."
        if absent := [sample.name for sample, tallies in self.by_sample().items() if not tallies]:
            yield f"{len(absent)} samples, such as {absent[0]}, have no image that could be read."

    def _caption(self, tally: Tally) -> str:
        return ", ".join(f"{n} {name}" for name, n in zip(self.spec.classes, tally.everything, strict=True) if n)


def _object_columns(tally: Tally, found: Found, spec: DetectorSpec) -> list[Any]:
    source, count = tally.record.source, len(found.boxes)
    micron = found.outcome.pixel_size_um or np.nan
    sizes = (found.area * micron**2, *((found.boxes[:, 2:] - found.boxes[:, :2]).T * micron))
    return [
        *(source.field, source.file, tally.sample.name),
        np.arange(1, count + 1),
        np.array(spec.classes, object)[found.classes],
        found.confidence,
        found.class_confidence,
        *found.boxes.T,
        found.area,
        *sizes,
        found.on_border,
        np.where(found.part_of, found.part_of, np.nan),
        np.array(found.rles, object),
    ]


class _CocoWriter:
    def __init__(self, file: IO[str], spec: DetectorSpec, records: list[Record]) -> None:
        self._file, self._count = file, 0
        start = {
            "info": {"description": "Model-labelled by Phenostream"},
            "categories": [{"id": number, "name": name} for number, name in enumerate(spec.classes, 1)],
            "images": [
                {"id": number, "file_name": r.source.file, "height": r.outcome.height, "width": r.outcome.width}
                for number, r in enumerate(records, 1)
                if r.key
            ],
        }
        file.write(json.dumps(start)[:-1] + ', "annotations": [')

    def add(self, image: int, found: Found) -> None:
        boxes = np.column_stack([found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]]).astype(float).round(2)
        for row, rle in enumerate(found.rles):
            self._count += 1
            entry = {"id": self._count, "image_id": image, "category_id": int(found.classes[row]) + 1, "iscrowd": 0}
            rest: dict[str, Any] = {"bbox": boxes[row].tolist(), "area": round(float(found.area[row]), 1)}
            rest |= {"score": round(float(found.confidence[row]), 4)}
            if rle:
                rest["segmentation"] = {"size": [found.outcome.height, found.outcome.width], "counts": rle}
            self._file.write(("," if self._count > 1 else "") + "\n" + json.dumps(entry | rest))
