"""Checking, before any work, that the models and the images fit together."""

from phenostream.assays import Recipe
from phenostream.assays.fit import check_some_fit
from phenostream.assays.score.settings import ScoreSettings
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.discovery import Inventory
from phenostream.files.sheets.samples import Sheet, check_named
from phenostream.stages.anomaly.appearance import check_is_one_cell
from phenostream.stages.anomaly.model import CellModelSpec
from phenostream.stages.detection.segmenting import channel_for_cells, detector_pixels
from phenostream.stages.detection.spec import DetectorSpec


def check(recipe: Recipe[ScoreSettings]) -> None:
    """That each model is of the right kind."""
    if "detector" in recipe.models:
        DetectorSpec.of(recipe.models["detector"])
    if "model" in recipe.models and CellModelSpec.of(recipe.models["model"]).task != "gan" and recipe.settings.refine:
        raise InputError("--refine needs a model from `train gan`")


def plan(found: Inventory, recipe: Recipe[ScoreSettings], sheet: Sheet, is_whole: bool) -> Inventory:
    """Stops the run if none of a few images fits the models."""

    def admit(field: Field) -> None:
        spec = CellModelSpec.of(recipe.models["model"])
        spec.pixels_of(field)
        if "detector" in recipe.models:
            detector = DetectorSpec.of(recipe.models["detector"])
            detector_pixels(field, detector, channel_for_cells(field, detector, recipe.settings.nuclei or spec.nuclei))
        elif "detector" not in recipe.on_server:
            check_is_one_cell(field, spec)

    check_named(found.fields, sheet if is_whole else {})
    if is_whole and "model" in recipe.models:
        check_some_fit(found, recipe.settings.axes, admit)
    return found
