"""Lint, dust and bubbles: the parts of a field in which cells cannot be measured.

They are told from phenotypes by size and shape, never by brightness alone: an artefact runs unbroken across many
cells, and a phenotype stops at each cell's edge.
"""

from phenostream.stages.artefacts.lint import find_lint
from phenostream.stages.artefacts.shadows import find_shadows
from phenostream.stages.detection import Cells, Segmenter, detect_cells
from phenostream.stages.tiling import TiledField
from phenostream.stages.tiling.stage import without_artefacts


def detect_around_artefacts(field: TiledField, segment: Segmenter) -> tuple[TiledField, Cells]:
    """The field with its `artefacts` marked and its light measured outside them, and all its cells."""
    lint = find_lint(field)
    if lint.any():
        field = without_artefacts(field, lint)
    cells = detect_cells(field, segment)
    shadows = find_shadows(field, cells)
    if shadows.any():
        field = without_artefacts(field, shadows)
        cells = detect_cells(field, segment)
    return field, cells
