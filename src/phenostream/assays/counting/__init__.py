"""What `detect` and `fitness` share: a trained detector on every field, and fields grouped into samples."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from phenostream.assays import Assay, Job, ModelOption, Recipe, Step
from phenostream.assays.assay import mask_files
from phenostream.assays.common_options import MODEL_HELP, SAMPLES
from phenostream.assays.counting.settings import Counted

if TYPE_CHECKING:
    from phenostream.files.discovery import Inventory
    from phenostream.files.sheets.samples import Sheet


class Counting(Assay[Counted, "Sheet"]):
    models = (ModelOption("model", MODEL_HELP, required=True),)
    sheet = SAMPLES

    def route(self) -> tuple[Step[Counted], ...]:
        from phenostream.assays.counting.route import find_objects

        return (Step("detection", find_objects, models=("model",)),)

    def read_sheet(self, path: Path | None) -> Sheet:
        from phenostream.files.sheets.samples import read_samples

        return read_samples(path)

    def check(self, recipe: Recipe[Counted], sheet: Sheet) -> None:
        from phenostream.stages.detection.spec import DetectorSpec

        if recipe.models:
            DetectorSpec.of(recipe.models["model"])

    def plan(self, found: Inventory, recipe: Recipe[Counted], sheet: Sheet, is_whole: bool) -> Inventory:
        from phenostream.assays.fit import check_some_fit
        from phenostream.files.sheets.samples import check_named
        from phenostream.stages.detection.spec import DetectorSpec

        check_named(found.fields, sheet if is_whole else {})
        if is_whole and recipe.models:
            check_some_fit(found, recipe.settings.axes, DetectorSpec.of(recipe.models["model"]).pixels_of)
        return found

    def other_files(self, job: Job[Counted, Sheet], fields: Collection[str] | None) -> Iterable[str]:
        return ["detections.json", *(mask_files(fields) if job.settings.masks else ())]
