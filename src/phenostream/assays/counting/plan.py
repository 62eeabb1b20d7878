"""Checking, before any work, that the model, the images and the sample sheet fit together."""

from phenostream.assays import Recipe
from phenostream.assays.fit import check_some_fit
from phenostream.data.sources import FieldSource
from phenostream.files.discovery import Inventory
from phenostream.files.sheets.samples import Sheet, check_named
from phenostream.stages.detection.spec import DetectorSpec


def check(recipe: Recipe, sheet: Sheet) -> None:
    recipe.expect_roles("model")
    if recipe.models:
        DetectorSpec.of(recipe.models["model"])


def plan(inventory: Inventory, recipe: Recipe, sheet: Sheet, whole: bool) -> tuple[list[FieldSource], dict[str, str]]:
    check_named(inventory, sheet if whole else {})
    if whole and recipe.models:
        check_some_fit(inventory, recipe.settings.axes, DetectorSpec.of(recipe.models["model"]).pixels_of)
    return inventory.fields, inventory.unused
