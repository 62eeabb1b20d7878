"""Going through a scored well's cells: their rows and masks, their outliers, and what sets the well apart."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from phenostream.assays.assay import mask_file
from phenostream.assays.runs import Load
from phenostream.assays.screen.clusters import Outliers, distinguishing
from phenostream.assays.screen.gallery import Pick, pick_cells
from phenostream.assays.screen.measures import DENSITY, is_large
from phenostream.assays.screen.scoring import ScoredPlate
from phenostream.data.objects import BOX_COLUMNS, Objects
from phenostream.data.records import Record
from phenostream.data.results import Column, File, Part, Rows
from phenostream.data.schemas import Schema
from phenostream.files.sheets.platemap import Well


@dataclass(frozen=True)
class WellCells:
    columns: dict[str, object]
    """Of `wells.csv`: `features`, and with a classifier the class fractions."""
    pick: Pick | None
    """The field and the cells that the report is to show."""


@dataclass(frozen=True)
class CellWalk:
    """What is the same for all of a run's wells."""

    load: Load
    schema: Schema
    """Of `objects.parquet`, with every feature that any plate has."""
    classes: Sequence[str]
    """The classifier's, if there is one."""
    outliers: Outliers

    def well(self, scored: ScoredPlate, well: str) -> Generator[Part, None, WellCells]:
        """Yields each of its fields' objects and mask, and adds its outliers to `outliers`."""
        plate = scored.plate
        reference = scored.basis.reference
        cutoff = reference.cutoff if reference else np.inf
        describe_all = bool(reference) and well in plate.wells and _is_shifted_as_a_whole(scored, well, cutoff)
        fields = [(record, scored.of_field(record)) for record in plate.records.get(well, ()) if record.key]
        total_shifts: dict[str, float] = defaultdict(float)
        described = 0
        class_counts = np.zeros(len(self.classes), int)
        for record, scores in fields:
            result = self.load(record.key)
            cells = result.objects
            yield Rows(self.schema, self.schema.select(_columns(record, plate.wells.get(well), cells, scores, cutoff)))
            yield File(mask_file(record.source.field), cells.label_file)
            if self.classes and record.is_scorable:
                class_counts += np.bincount(cells.classes[cells.is_usable], minlength=len(self.classes))
            strange = np.flatnonzero(scores > cutoff)
            telling = np.flatnonzero(np.isfinite(scores)) if describe_all else strange
            if not reference or not len(telling):
                continue
            profiles = scored.basis.profiles(well, result)
            if len(strange):
                self.outliers.add(record, strange, profiles, reference.scorer, well in scored.basis.controls)
            for name, shift in reference.scorer.deviations(profiles[telling]).items():
                total_shifts[name] += shift * len(telling)
            described += len(telling)

        mean_shifts = {name: total / described for name, total in total_shifts.items()}
        columns: dict[str, object] = {"features": distinguishing(mean_shifts)}
        if class_counts.any():
            fractions = class_counts / class_counts.sum()
            columns |= {f"fraction_{name}": share for name, share in zip(self.classes, fractions, strict=True)}
        return WellCells(columns, pick_cells(fields, cutoff))


def _columns(record: Record, well: Well | None, cells: Objects, scores: np.ndarray, cutoff: float) -> dict[str, Column]:
    well = well or Well("", "")
    return {
        "field": record.source.field,
        "file": record.source.file,
        **record.source.place,
        "Metadata_Control": well.control,
        "Metadata_Treatment": well.treatment,
        "Metadata_Dose": well.dose,
        "Metadata_Unit": well.unit,
        **cells.to_columns(),
        **dict(zip(BOX_COLUMNS, cells.boxes.astype(int).T, strict=True)),
        "score": scores,
        "outlier": np.where(np.isnan(scores), np.nan, scores > cutoff),
    }


def _is_shifted_as_a_whole(scored: ScoredPlate, well: str, cutoff: float) -> bool:
    """Whether the well's few outliers would give the wrong idea of what sets it apart."""
    shifts = scored.shifts(well)
    shifted = any(is_large(measure, shift) for measure, shift in shifts.items() if measure != DENSITY)
    scores = scored.of_well(well)
    return shifted and 2 * int((scores > cutoff).sum()) < len(scores)
