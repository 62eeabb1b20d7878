"""One frame's way through detection."""

from dataclasses import replace

import numpy as np

from phenostream import stages
from phenostream.assays import Recipe, Step
from phenostream.assays.dynamics.settings import DynamicsSettings
from phenostream.data.archive import as_array
from phenostream.data.channels import Channel, named_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.field_result import FieldResult
from phenostream.data.layers import LabelImage
from phenostream.models.bundle import Model, built_in
from phenostream.report import overlays
from phenostream.stages.detection.contacts import contact, without_overlap
from phenostream.stages.detection.scale import LARGEST_SCALE
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import measure_levels
from phenostream.stages.tracking.roughness import roughness

SHOWN_AT = 512
_CONTACT = 0.12
"""A cell is in a cluster if another lies along more than this share of its outline."""


def model_of(recipe: Recipe[DynamicsSettings]) -> Model:
    """The detector."""
    return recipe.models.get("model") or built_in("label-free")


def as_frame(field: Field, recipe: Recipe[DynamicsSettings]) -> Field:
    """One channel, with its pixel size and interval. Raises `InputError` if either is unknown."""
    settings = recipe.settings
    micron = settings.pixel_size or field.pixel_size_um
    interval = settings.interval or field.interval_s
    lacking = [name for name, known in (("--interval", interval), ("--pixel-size", micron)) if not known]
    if lacking:
        raise InputError(f"the file does not give its scales; give {' and '.join(lacking)}")
    field = replace(field, pixel_size_um=micron, interval_s=interval)
    if field.is_colour and not settings.channel:
        return replace(field, pixels=field.pixels.mean(0, np.float32)[None], channels=(Channel("Ch1"),))
    spec = DetectorSpec.of(model_of(recipe))
    models_own = None if settings.channel else field.places_of(spec.channels)
    index = models_own[0] if models_own else named_channel(field.channels, settings.channel, "transmitted light")
    return replace(field, pixels=spec.pixels_in(field, index), channels=field.channels[index : index + 1])


def outline(given: FieldResult, recipe: Recipe[DynamicsSettings]) -> FieldResult:
    """The cells, with the columns `clustered` and `roughness`, and a preview `picture`."""
    frame = as_frame(given.field, recipe)
    model = model_of(recipe)
    trained_size = DetectorSpec.of(model).object_size
    cell_size = recipe.settings.cell_size
    scale = min(trained_size * (frame.pixel_size_um or 1) / cell_size, LARGEST_SCALE) if cell_size else None
    levels = measure_levels(frame.pixels, False)
    cells, labels = without_overlap(stages.segment(frame, model, scale=scale, levels=levels))

    masks = list(filter(None, cells.masks))
    typical_size = trained_size / scale if scale else float(np.median(cells.sizes if masks else 0))
    cells = replace(cells, layers={"cell": LabelImage(labels)}).with_columns(
        clustered=np.array([contact(mask, labels) > _CONTACT for mask in masks], bool),
        roughness=roughness(frame.pixels[0], masks, typical_size),
    )
    picture = overlays.picture(frame.pixels, levels, False, min(2, SHOWN_AT / max(frame.shape)))
    outcome = replace(given.outcome, pixel_size_um=frame.pixel_size_um, interval_s=frame.interval_s)
    result = replace(given, outcome=outcome, previews={"picture": as_array(overlays.jpeg(picture))})
    return result.with_objects(cells, "no cells found")


ROUTE = (Step("detection", outline, models=("model",)),)
