"""Measuring a field's nuclei where artefacts may have misled its survey."""

from phenostream.data.boxes import box_centres
from phenostream.data.field import Field
from phenostream.data.objects import Objects
from phenostream.models.bundle import Model, ModelName
from phenostream.stages.artefacts.lint import find_lint
from phenostream.stages.artefacts.shadows import find_shadows
from phenostream.stages.detection.nuclei import find_nuclei
from phenostream.stages.features.measuring import measure_features
from phenostream.stages.tiling.survey import in_artefact, without_artefacts


def measure_around_artefacts(field: Field, model: Model | ModelName | None = "nuclei") -> tuple[Objects, Field]:
    """`find_nuclei` and `measure_features`, with a column `in_artefact` for the cells under lint or a bubble.

    Also returns the field, with its artefacts marked and its light surveyed outside them.
    """
    lint = find_lint(field)
    if lint.any():
        field = without_artefacts(field, lint)
    cells = measure_features(find_nuclei(field, model), field)
    shadows = find_shadows(field, cells)
    if shadows.any():
        field = without_artefacts(field, shadows)
        cells = measure_features(find_nuclei(field, model), field)
    return cells.with_columns(in_artefact=in_artefact(field, *box_centres(cells.boxes).T)), field
