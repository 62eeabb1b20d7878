"""The `identify` assay: one call for each specimen, or the reason why there is none."""

from phenostream.assays import Assay, Recipe, Step, on_demand
from phenostream.assays.fit import check_some_fit
from phenostream.assays.identify import route
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.sources import FieldSource
from phenostream.files.discovery import Inventory
from phenostream.stages.classification.spec import ClassifierSpec


def check(recipe: Recipe, sheet: None) -> None:
    recipe.expect_roles("model")
    if recipe.models and ClassifierSpec.of(recipe.models["model"]).features:
        raise InputError("this model classifies measured cells; give it to `screen --classifier`")


def plan(found: Inventory, recipe: Recipe, sheet: None, whole: bool) -> tuple[list[FieldSource], dict[str, str]]:
    """Stops the run if the images are named for other stains. Any other misfit is one specimen's `inconclusive`."""

    def admit(field: Field) -> None:
        wanted = ClassifierSpec.of(recipe.models["model"]).channels
        if field.names_differ(wanted):
            raise InputError(field.mismatch(wanted))

    if whole and recipe.models:
        check_some_fit(found, recipe.settings.axes, admit, route.patch_sizes(recipe))
    return found.fields, found.unused


ASSAY = Assay(
    name="identify",
    settings=route.Settings,
    route=(Step("tiling", route.cut, route.Cut.from_bytes), Step("classification", route.vote, route.Votes.from_bytes)),
    check=check,
    summarise=on_demand("identify.summary"),
    plan=plan,
    patch=route.patch_sizes,
)
