"""Checking, before any work, that the model, the images and the sample sheet fit together."""

from contextlib import suppress
from itertools import islice

from phenostream.assays import Recipe
from phenostream.assays.samples import Sheet, check_named
from phenostream.detection.spec import Spec
from phenostream.errors import InputError
from phenostream.images.discovery import Inventory
from phenostream.images.readers import open_image
from phenostream.images.sources import FieldSource, read_field

_SMALL_ENOUGH_TO_TRY = 2**24
"""Pixels. The parent process does not decode large ones."""


def check(recipe: Recipe, sheet: Sheet) -> None:
    recipe.expect_roles("model")
    if recipe.models:
        Spec.of(recipe.models["model"])


def plan(inventory: Inventory, recipe: Recipe, sheet: Sheet, whole: bool) -> tuple[list[FieldSource], dict[str, str]]:
    check_named(inventory, sheet if whole else {})
    if whole and recipe.models:
        _check_channels(inventory, recipe)
    return inventory.fields, inventory.unused


def _check_channels(inventory: Inventory, recipe: Recipe) -> None:
    """Stops the run only if it is plain that no field would fit the model."""
    fields, errors = [field for field in inventory.fields if not field.problem], []
    for source in islice(fields, 0, None, 1 + len(fields) // 8):
        with suppress(InputError):
            with open_image(inventory.root / source.file, recipe.settings.axes) as (series, *_):
                if series.sizes["Y"] * series.sizes["X"] > _SMALL_ENOUGH_TO_TRY:
                    return
            field = read_field(source, inventory.root, recipe.settings.axes)
            try:
                Spec.of(recipe.models["model"]).pixels_of(field)
            except InputError as error:
                errors.append(f"{source.file}: {error}")
            else:
                return
    if errors:
        raise InputError(errors[0])
