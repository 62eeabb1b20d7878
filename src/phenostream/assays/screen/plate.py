"""One plate: choosing what it is compared with, then scoring it well by well."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from phenostream.assays.screen import reference as normal
from phenostream.assays.screen.qc import check_plate
from phenostream.assays.screen.reference import Fit, Reference
from phenostream.assays.screen.route import Measured
from phenostream.assays.screen.settings import Settings
from phenostream.images.platemap import Well
from phenostream.images.plates import lay_out
from phenostream.novelty import fit_scorer
from phenostream.records import Record
from phenostream.stats.proportions import wilson

Load = Callable[[str], Measured]
"""From a record's key to its measurements."""


@dataclass(frozen=True)
class Plate:
    name: str
    wells: dict[str, Well]
    records: dict[str, list[Record]]
    """By well, after QC. Fields whose well is unknown are under the empty name."""

    @classmethod
    def of(cls, name: str, wells: dict[str, Well], records: list[Record]) -> "Plate":
        by_well = defaultdict(list)
        for record in records:
            by_well[record.source.well].append(record)
        return cls(name, wells, dict(by_well))

    def cells(self, well: str) -> int:
        return sum(record.outcome.whole_cells for record in self.records.get(well, ()) if record.qc == "pass")

    def cells_per_field(self, well: str) -> float | None:
        fields = sum(record.counts for record in self.records.get(well, ()))
        return self.cells(well) / fields if fields else None

    @property
    def usable_controls(self) -> list[str]:
        negatives = (name for name, well in self.wells.items() if well.control == "negative")
        return [well for well in negatives if self.cells(well) >= normal.FEWEST_CELLS_IN_A_WELL]


def group_plates(records: list[Record], platemap: list[Well]) -> list[Plate]:
    """The plates in order, each with its fields in order and checked."""
    by_plate = defaultdict(list)
    for record in sorted(records, key=lambda record: record.source.field):
        by_plate[record.source.plate].append(record)
    layout = lay_out(platemap, {(record.source.plate, record.source.well) for record in records})
    return [Plate.of(name, layout.get(name, {}), check_plate(by_plate[name])) for name in layout | by_plate]


@dataclass(frozen=True)
class Basis:
    """What a plate is scored against."""

    reference: Reference | None
    source: str
    """`controls`, `reference`, or `none`."""
    note: str = ""
    names: tuple[str, ...] = ()
    controls: dict[str, np.ndarray] = field(default_factory=dict)


def choose_basis(plate: Plate, load: Load, settings: Settings, saved: Reference | None, fit: Fit = fit_scorer) -> Basis:
    names, controls = _control_cells(plate, load)
    counts = [plate.cells_per_field(well) or 0.0 for well in controls]
    note = ""
    if saved:
        reference, note = _apply(saved, names, controls)
        if reference:
            density = float(np.median(counts)) if counts else saved.cells_per_field
            return Basis(replace(reference, cells_per_field=density), "reference", note, names, controls)
    if not normal.enough(controls):
        lack = (
            f"not scored: it needs {normal.FEWEST_WELLS} negative control wells that pass QC, with "
            f"{normal.FEWEST_CELLS} cells between them, and has {len(controls)} with {sum(map(len, controls.values()))}"
        )
        return Basis(None, "none", f"{note}; {lack}" if note else lack)
    own = normal.fit_reference(
        names, controls, settings.scorer, settings.control_outliers, float(np.median(counts)), fit
    )
    notes = [f"{note}; scored on its own controls"] if note else []
    if own.excluded:
        notes.append(f"left out of the fit, being unlike the other negative controls: {', '.join(own.excluded)}")
    return Basis(own, "controls", "; ".join(notes), names, {well: controls[well] for well in own.held_out})


def _control_cells(plate: Plate, load: Load) -> tuple[tuple[str, ...], dict[str, np.ndarray]]:
    wells = plate.usable_controls
    names: tuple[str, ...] = ()
    controls = {}
    for well in wells:
        fields = [load(record.key) for record in plate.records[well] if record.qc == "pass"]
        names = fields[0].profile_names
        controls[well] = normal.thin(np.concatenate([f.profiles[~f.on_border] for f in fields]), len(wells))
    if not names:
        keys = (record.key for records in plate.records.values() for record in records if record.qc == "pass")
        names = next((load(key).profile_names for key in keys), ())
    return names, controls


def _apply(saved: Reference, names: tuple[str, ...], controls: dict[str, np.ndarray]) -> tuple[Reference | None, str]:
    """The saved reference as it applies to this plate, or None and the reason why it does not."""
    if names and names != saved.scorer.names:
        return None, "its channels or --features are not the reference's"
    if not controls:
        return saved, "it has no negative controls, so drift from the reference could not be checked"
    scores = [saved.scorer.score(cells) for cells in controls.values()]
    outliers, cells = sum(int((each > saved.cutoff).sum()) for each in scores), sum(map(len, scores))
    if wilson(outliers, cells)[0] > 2 * saved.control_outliers:
        return (
            None,
            f"its controls have drifted from the reference ({outliers / cells:.0%} of their cells are outliers)",
        )
    # Wells must stand out from the reference's controls and from this plate's.
    level = float(np.mean([np.log2(each).mean() for each in scores]))
    spread = normal.fit_null(scores).between if len(scores) > 1 else 0.0
    null = replace(saved.null, mean=max(saved.null.mean, level), between=max(saved.null.between, spread))
    return replace(saved, null=null), ""


def score_field(record: Record, measured: Measured, reference: Reference | None) -> np.ndarray:
    """A score for each object; NaN for those on the border, and for all of a field that failed QC."""
    scores = np.full(len(measured.boxes), np.nan, np.float32)
    whole = ~measured.on_border
    if reference and record.qc == "pass" and whole.any():
        scores[whole] = reference.held_out.get(record.source.well, reference.scorer).score(measured.profiles[whole])
    return scores


def well_row(plate: Plate, well: str, scores: np.ndarray, basis: Basis) -> dict[str, Any]:
    """The columns of `wells.csv` that need nothing from other wells. `scores` are those of its scored cells."""
    entry, records, cells = plate.wells[well], plate.records.get(well, []), plate.cells(well)
    reasons = list(dict.fromkeys(r.outcome.reason for r in records if not r.counts))
    status = "not_acquired" if not records else "ok" if cells else "failed" if reasons else "empty"
    row: dict[str, Any] = {
        "Metadata_Plate": plate.name,
        "Metadata_Well": well,
        "control": entry.control,
        "treatment": entry.treatment,
        "dose": entry.dose,
        "unit": entry.unit,
        "status": status,
        "fields": sum(record.counts for record in records),
        "cells": cells,
    }
    reference, density = basis.reference, plate.cells_per_field(well)
    if reference and density is not None and status != "failed":
        row["cell_loss"] = 1 - density / reference.cells_per_field
    if reference and len(scores):
        outliers = int((scores > reference.cutoff).sum())
        row["outlier_fraction"] = outliers / len(scores)
        row["outlier_low"], row["outlier_high"] = wilson(outliers, len(scores))
        row["effect"] = reference.effect(scores)
        row["distance"] = float(np.minimum(scores, np.quantile(scores, 0.95)).mean()) / 2**reference.null.mean
    if status == "ok" and not reference:
        reasons.append(basis.note)
    elif status == "ok" and cells < normal.FEWEST_CELLS_IN_A_WELL:
        reasons.append(f"not tested: fewer than {normal.FEWEST_CELLS_IN_A_WELL} cells")
    elif reference and well in reference.excluded:
        reasons.append("unlike the other negative controls, and left out of the fit")
    return row | {"reason": "; ".join(reasons)}


def distinguishing(deviations: dict[str, float], count: int = 4) -> list[tuple[str, float]]:
    """The most shifted features, one from each family, since those of a family move together."""
    families: dict[tuple[str, ...], tuple[str, float]] = {}
    for name, shift in sorted(deviations.items(), key=lambda each: -abs(each[1])):
        compartment, kind, _, *rest = name.split("_")
        families.setdefault((compartment, kind, *(rest[:1] if kind != "AreaShape" else ())), (name, shift))
    return list(families.values())[:count]
