"""The `dynamics` assay: tracks of unlabelled cells, when they spread, and what that says of the sample."""

from phenostream.assays import Assay, Step, on_demand
from phenostream.assays.dynamics import plan, route
from phenostream.data.field import Field
from phenostream.files.sheets import samples

ASSAY = Assay(
    name="dynamics",
    settings=route.Settings,
    route=(Step("tiling", route.admit, Field.from_bytes), Step("detection", route.outline, route.Frame.from_bytes)),
    check=plan.check,
    summarise=on_demand("dynamics.summary"),
    read_sheet=samples.read_design,
    plan=plan.plan,
    settle=plan.settle,
    summary_roles=("classifier",),
)
