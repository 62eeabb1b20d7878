"""The `screen` assay: cells that differ from their plate's negative controls, and wells ranked by them."""

from phenostream.assays import Assay, Step, on_demand
from phenostream.assays.screen import plan, route
from phenostream.assays.screen.settings import Settings
from phenostream.stages.tiling import TiledField

ASSAY = Assay(
    name="screen",
    settings=Settings,
    route=(
        Step("tiling", route.tile, TiledField.from_bytes),
        Step("detection", route.measure, route.Measured.from_bytes),
    ),
    read_sheet=plan.read_sheet,
    check=plan.check,
    plan=plan.plan,
    place=plan.place,
    summarise=on_demand("screen.summary"),
    summary_roles=("reference",),
)
