"""One picture's way through tiling and classification."""

from dataclasses import replace

import numpy as np

from phenostream import stages
from phenostream.assays import Recipe, Step
from phenostream.assays.identify.settings import IdentifySettings
from phenostream.data.archive import as_array
from phenostream.data.field import Field
from phenostream.data.field_result import FieldResult
from phenostream.report import overlays
from phenostream.stages.tiling.levels import measure_levels

_PICTURE_SIDE = 960
_SAME_MAGNIFICATION = 1.3


def cut(given: FieldResult, recipe: Recipe[IdentifySettings]) -> FieldResult:
    """The patches, with a preview `picture`. The detail `mismatch` says why the model cannot take them, if so."""
    manifest = recipe.models["model"].manifest
    field = given.field
    pixels = field.taking(manifest["channels"])
    own_um = field.pixel_size_um
    model_um = manifest.get("pixel_size_um")
    mismatch = ""
    if pixels is None:
        pixels = field.pixels[:1]
        mismatch = field.mismatch(manifest["channels"])
    elif own_um and model_um and max(own_um, model_um) > _SAME_MAGNIFICATION * min(own_um, model_um):
        mismatch = f"its pixels are {own_um:.3g} µm, and the model's {model_um:.3g}"
    patches = stages.cut_patches(replace(field, pixels=pixels), manifest["patch"], manifest["size"])
    result = replace(given, pixels=None, previews={"picture": _small_picture(field)}, details={"mismatch": mismatch})
    return result.with_objects(patches)


def vote(given: FieldResult, recipe: Recipe[IdentifySettings]) -> FieldResult:
    """The patches with their votes. None is read of a picture that the model cannot take."""
    from phenostream.stages.classification.classifier import load_classifier
    from phenostream.stages.classification.verdict import Evidence
    from phenostream.stages.classification.votes import evidence_of, with_votes

    model = recipe.models["model"]
    if given.details["mismatch"]:
        spec = load_classifier(model).spec
        patches = with_votes(given.objects.without_columns("pixels"), Evidence.none(len(spec.classes)), spec)
    else:
        patches = stages.vote(given.objects, model, recipe.settings.all_patches)
    focus = evidence_of(patches).focus
    outcome = replace(given.outcome, focus=float(np.median(focus)) if len(focus) else None)
    return replace(given, objects=patches, outcome=outcome)


def _small_picture(field: Field) -> np.ndarray:
    """A JPEG's bytes."""
    step = 1 + max(field.pixels.shape) // _PICTURE_SIDE
    shown = field.pixels[:, ::step, ::step]
    levels = measure_levels(shown[:, ::2, ::2], field.is_colour)
    return as_array(overlays.jpeg(overlays.picture(shown, levels, field.is_colour, 1)))


ROUTE = (Step("tiling", cut), Step("classification", vote, models=("model",)))
