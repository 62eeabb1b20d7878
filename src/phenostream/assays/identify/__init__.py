"""The `identify` assay: one call for each specimen, or the reason why there is none."""

from phenostream.assays import Assay, Recipe, Step, on_demand
from phenostream.assays.identify import route
from phenostream.classification.spec import Spec
from phenostream.errors import InputError


def check(recipe: Recipe, sheet: None) -> None:
    recipe.expect_roles("model")
    if recipe.models and Spec.of(recipe.models["model"]).features:
        raise InputError("this model classifies measured cells; give it to `screen --classifier`")


ASSAY = Assay(
    name="identify",
    settings=route.Settings,
    route=(Step("tiling", route.cut, route.Cut.from_bytes), Step("classification", route.vote, route.Votes.from_bytes)),
    check=check,
    summarise=on_demand("identify.summary"),
    patch=route.patch_sizes,
)
