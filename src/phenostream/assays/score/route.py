"""One image's way through detection and the anomaly stage."""

from dataclasses import replace

import numpy as np

from phenostream import stages
from phenostream.assays import Recipe, Step
from phenostream.assays.score.settings import ScoreSettings
from phenostream.data.field_result import FieldResult

SHOWN = 8
"""Of each image's outliers, the strangest so many are kept for the report."""


def find(given: FieldResult, recipe: Recipe[ScoreSettings]) -> FieldResult:
    """The cells' boxes."""
    from phenostream.stages.detection.segmenting import find_cells

    nuclei = recipe.settings.nuclei or recipe.models["model"].manifest.get("nuclei")
    return given.with_objects(find_cells(given.field, recipe.models["detector"], nuclei))


def score(given: FieldResult, recipe: Recipe[ScoreSettings]) -> FieldResult:
    """The cells' scores, and all else that the analysis would need a network for.

    The previews are of the outliers that may be shown: their `rows`, `crops`, `embeddings` and `reconstructions`.
    With `refine`, `held_out` has the refined scores of the model's normal cells.
    """
    from phenostream.stages.anomaly.model import fingerprint, load_cell_model

    model = load_cell_model(recipe.models["model"])
    refine = recipe.settings.refine
    found = given.objects if "detector" in recipe.models else None
    cells = stages.score_appearance(found, given.field, model.model, refine)

    outliers = np.flatnonzero(cells["outlier"])
    rows = outliers[np.argsort(-cells["score"][outliers], kind="stable")[:SHOWN]]
    previews = {"rows": rows}
    if len(rows):
        previews |= {"crops": cells["crop"][rows].astype(np.float16), "embeddings": cells["embedding"][rows]}
    if len(rows) and model.draws:
        previews["reconstructions"] = model.decode(cells["code"][rows]).astype(np.float16)
    if refine:
        previews["held_out"] = model.held_out(refine).scores
    result = replace(
        given,
        outcome=replace(given.outcome, whole_cells=int(cells.is_usable.sum())),
        previews=previews,
        details={"fingerprint": fingerprint(model.spec.pixels_of(given.field))},
    )
    return result.with_objects(cells.without_columns("crop", "code", "embedding"), "no cells found")


ROUTE = (Step("detection", find, models=("detector",), only_with="detector"), Step("anomaly", score, models=("model",)))
