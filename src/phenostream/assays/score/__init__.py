"""The `score` assay: how abnormal each cell is, and each sample against normal cells."""

from phenostream.assays import Assay, Recipe, Step, on_demand
from phenostream.assays.score import route
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.sheets import samples
from phenostream.stages.anomaly.model import CellModelSpec
from phenostream.stages.detection.spec import DetectorSpec


def check(recipe: Recipe, sheet: samples.Sheet) -> None:
    recipe.expect_roles("model", "detector")
    if "detector" in recipe.models:
        DetectorSpec.of(recipe.models["detector"])
    if "model" in recipe.models and CellModelSpec.of(recipe.models["model"]).task != "gan" and recipe.settings.refine:
        raise InputError("--refine needs a model from `train gan`")


ASSAY = Assay(
    name="score",
    settings=route.Settings,
    route=(
        Step("tiling", route.admit, Field.from_bytes),
        Step("detection", route.crop, route.Crops.from_bytes),
        Step("anomaly", route.score, route.Scores.from_bytes),
    ),
    check=check,
    summarise=on_demand("score.summary"),
    read_sheet=samples.read_design,
    plan=route.plan,
)
