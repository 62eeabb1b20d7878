"""What a server shows of a screen's plate: provisional scores while fields arrive, and the calls once it is done."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from phenostream.assays import Run
from phenostream.assays.live import LivePlate, LiveReference, LiveScore, LiveView
from phenostream.assays.screen import reference as normal
from phenostream.assays.screen.measures import DNA, rescaled, stain_gain
from phenostream.assays.screen.profiles import profile_names, profiles
from phenostream.assays.screen.settings import ScreenSettings
from phenostream.data.field_result import FieldResult
from phenostream.data.records import Record
from phenostream.files.sheets.platemap import PlateMap
from phenostream.files.sheets.plates import lay_out
from phenostream.models.bundle import Model

if TYPE_CHECKING:
    import pandas as pd

CELLS_SCORED = 100
"""Of each field. Every cell is scored when the run ends."""
_SHOWN = ["control", "treatment", "status", "cells", "outlier_fraction", "effect", "hit", "toxic"]
_parsed = lru_cache(maxsize=16)(normal.parse_reference)


class ScreenView(LiveView[ScreenSettings, PlateMap]):
    """`score` runs in the novelty service, so the other methods import what only they need."""

    saved_role = "reference"

    def control_wells(self, sheet: PlateMap, plate: str) -> list[str]:
        return [well.well for well in _of_plate(sheet, plate) if well.control == "negative"]

    def fit(self, controls: Run[ScreenSettings, PlateMap], plate: str) -> LiveReference:
        """The run's own reference stands until enough controls are in to check it or replace it."""
        from phenostream.assays.screen.basis import choose_basis
        from phenostream.assays.screen.plate import Plate, group_plates

        ended = next(iter(group_plates(controls.records, _of_plate(controls.sheet, plate))), Plate(plate, {}, {}))
        usable = ended.usable_controls
        if len(usable) < normal.FEWEST_WELLS or sum(map(ended.cells, usable)) < normal.FEWEST_CELLS:
            return LiveReference(None)
        basis = choose_basis(ended, controls.load, controls.settings, normal.saved_reference(controls.recipe))
        own = None
        if basis.reference and basis.source == "controls":
            own = normal.reference_model(basis.reference, normal.detector_name(controls.recipe))
        # If the first few controls disagree, the next ones may settle it.
        return LiveReference(own, basis.note, is_settled=basis.reference is not None)

    def score(self, result: FieldResult, reference: Model) -> LiveScore:
        normals = _parsed(reference)
        cells = result.objects
        if profile_names(cells) != normals.scorer.names or not cells.is_usable.any():
            return LiveScore()
        features = profiles(cells)[cells.is_usable]
        if DNA in normals.population:
            gain = stain_gain(result.outcome.population[DNA][0], normals.population[DNA].mean)
            features = rescaled(features, normals.scorer.names, {result.outcome.nuclei: gain})
        step = -(-len(features) // CELLS_SCORED)
        scores = normals.scorer.score(features[::step])
        return LiveScore(len(scores), int((scores > normals.cutoff).sum()), normals.effect(scores))

    def so_far(
        self,
        sheet: PlateMap,
        plate: str,
        ended: list[Record],
        waiting: Collection[str],
        scores: Mapping[str, LiveScore],
    ) -> LivePlate:
        from phenostream.assays.screen.plate import Plate, group_plates
        from phenostream.assays.screen.wells import counted_row

        platemap = _of_plate(sheet, plate)
        imaged = {(plate, well) for well in (*waiting, *(record.source.well for record in ended))}
        checked = group_plates(ended, platemap)
        state = Plate(plate, lay_out(platemap, imaged).get(plate, {}), checked[0].records if checked else {})
        wells = []
        for well in state.wells:
            row = counted_row(state, well) | {"hit": False, "toxic": False}
            scored = [scores[record.source.field] for record in state.scorable(well)]
            cells = sum(score.cells for score in scored)
            if cells:
                row["outlier_fraction"] = sum(score.outliers for score in scored) / cells
                row["effect"] = sum(score.effect * score.cells for score in scored) / cells
            if well in waiting:
                row["status"] = "pending"
            wells.append(_shown(row))
        return LivePlate(wells)

    def final(self, run: Mapping[str, Any], table: Callable[[str], "pd.DataFrame"]) -> dict[str, LivePlate]:
        plates = {plate["plate"]: LivePlate([], plate["note"]) for plate in run["plates"]}
        for row in table("wells").to_dict("records"):
            plates[row["Metadata_Plate"]].wells.append(_shown(row))
        return plates


def _of_plate(platemap: PlateMap, plate: str) -> PlateMap:
    return [well for well in platemap if well.plate in ("", plate)]


def _shown(row: Mapping[str, object]) -> dict[str, object]:
    import pandas as pd

    return {"well": row["Metadata_Well"], **{name: row[name] for name in _SHOWN if pd.notna(row.get(name))}}
