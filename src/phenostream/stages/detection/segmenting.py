"""Finding a field's objects with a trained detector."""

import numpy as np

from phenostream.data.boxes import box_area, box_centres, touches_border
from phenostream.data.channels import named_channel, nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.objects import Objects
from phenostream.files.fields import as_field
from phenostream.models.bundle import Model, ModelName, load_model
from phenostream.stages.detection.detector import load_detector
from phenostream.stages.detection.parts import link_parts
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import Levels, measure_levels


def segment(
    field: Field | np.ndarray,
    model: Model | ModelName = "nuclei",
    *,
    channel: str | int | None = None,
    threshold: float | None = None,
    tile: int | None = None,
    scale: float | None = None,
    masks: bool = True,
    levels: Levels | None = None,
) -> Objects:
    """The objects that a detector finds, surest first. Their masks may overlap.

    It adds the columns `area`, in pixels; `on_border`; and for a model whose classes include parts of cells,
    `part_of`: the number of the object that holds this one, or 0.

    `channel` chooses the field's channel for a model that takes one. `threshold` is a confidence from 0 to 1, in place
    of the model's own. `tile` and `scale` are as for `Detector.find`. `levels` are those of the model's channels, if
    the caller has measured them already.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold is a confidence from 0 to 1, not {threshold}")
    field = as_field(field)
    detector = load_detector(load_model(model))
    spec = detector.spec
    pixels = detector_pixels(field, spec, None if channel is None else str(channel))
    objects = detector.find(
        pixels,
        levels or measure_levels(pixels, spec.is_colour),
        detector.thresholds(threshold),
        pixel_size_um=field.pixel_size_um,
        scale=scale,
        tile=tile,
        masks=masks,
    )
    objects = with_extents(objects).with_columns(on_border=touches_border(objects.boxes, objects.shape))
    if not spec.parts:
        return objects
    parts = {spec.classes.index(part): list(map(spec.classes.index, wholes)) for part, wholes in spec.parts.items()}
    return objects.with_columns(part_of=link_parts(objects, parts) + 1)


def with_extents(objects: Objects) -> Objects:
    """With the centroid and the `area` of each mask, or of the box where there is none."""
    areas = box_area(objects.boxes).astype(np.float32)
    centroids = box_centres(objects.boxes).astype(float)
    for row, mask in enumerate(objects.masks):
        if mask:
            areas[row] = np.count_nonzero(mask.pixels)
            centroids[row] = mask.centroid
    return objects.with_centroids(centroids).with_columns(area=areas)


def detector_pixels(field: Field, spec: DetectorSpec, channel: str | None) -> np.ndarray:
    """(channel, y, x), as the detector takes them. Raises `InputError` if the field does not fit it."""
    if channel is None:
        return spec.pixels_of(field)
    if len(spec.channels) > 1:
        raise InputError(f"the model takes the channels {', '.join(spec.channels)}, so one cannot be chosen")
    return spec.pixels_in(field, named_channel(field.channels, channel, "transmitted light"))


def channel_for_cells(field: Field, spec: DetectorSpec, nuclei: str | None) -> str | None:
    """The channel in which a detector of one channel is to find cells: `nuclei`, or the DNA stain if it needs one."""
    if not len(spec.channels) == 1 < len(field.channels):
        return None
    needs_dna = spec.classes == ["nucleus"] and field.places_of(spec.channels) is None
    return field.channels[nuclei_channel(field.channels, nuclei or None)].name if nuclei or needs_dna else None


def find_cells(field: Field, model: Model, nuclei: str | None) -> Objects:
    """Boxes of whole cells: without the detector's parts of cells, artefacts and unknowns."""
    spec = DetectorSpec.of(model)
    objects = segment(field, model, channel=channel_for_cells(field, spec, nuclei), masks=False)
    is_cell = np.isin(objects.classes, list(map(spec.classes.index, spec.cells)))
    return objects[is_cell].without_columns("part_of")
