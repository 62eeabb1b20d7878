"""One field's way through a trained detector."""

from dataclasses import replace

import numpy as np

from phenostream import stages
from phenostream.assays import Recipe
from phenostream.assays.counting.settings import Counted
from phenostream.data.archive import as_array
from phenostream.data.field_result import FieldResult
from phenostream.data.layers import LabelImage
from phenostream.data.objects import Objects
from phenostream.report import overlays
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import Levels, measure_levels
from phenostream.stages.tiling.quality import saturation, unevenness


def find_objects(given: FieldResult, recipe: Recipe[Counted]) -> FieldResult:
    """The objects, with a preview `overlay` and the details `contrast` and `unevenness` of the field's light."""
    settings = recipe.settings
    model = recipe.models["model"]
    spec = DetectorSpec.of(model)
    field = replace(given.field, pixel_size_um=settings.pixel_size or given.field.pixel_size_um)
    pixels = spec.pixels_of(field)
    levels = measure_levels(pixels, spec.is_colour)
    objects = stages.segment(field, model, threshold=settings.threshold, tile=settings.tile, levels=levels)

    height, width = field.shape
    step = 1 + max(height, width) // 2048
    outcome = replace(
        given.outcome,
        pixel_size_um=field.pixel_size_um,
        coverage=float(objects["area"].sum()) / (height * width),
        saturation=max(saturation(plane[::step, ::step]) for plane in pixels),
    )
    overlay = as_array(overlays.overlay(pixels, levels, spec.is_colour, objects))
    result = replace(given, outcome=outcome, previews={"overlay": overlay}, details=_light(pixels, levels))
    return result.with_objects(_as_written(objects, settings.masks))


def _light(pixels: np.ndarray, levels: Levels) -> dict[str, float]:
    """Of the clearest channel: its span over its noise, and how far its quarters differ as a share of its span."""
    clearest = int(np.argmax(np.divide(levels.span, levels.noise)))
    return {"contrast": levels.contrast, "unevenness": unevenness(pixels[clearest]) / levels.span[clearest]}


def _as_written(objects: Objects, with_labels: bool) -> Objects:
    """With the masks in the forms that the results hold. Encoding them here spreads that work over the workers."""
    rles = np.array([mask.rle(*objects.shape) if mask else None for mask in objects.masks], object)
    layers = {name: LabelImage(objects.labels) for name in objects.layers if with_labels}
    return replace(objects, layers=layers).with_columns(mask_rle=rles)
