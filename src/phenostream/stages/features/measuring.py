"""Measuring a field's objects, tile by tile."""

import numpy as np

from phenostream.data.boxes import box_centres
from phenostream.data.field import Field
from phenostream.data.labels import measure_extents, renumbered
from phenostream.data.objects import Objects
from phenostream.files.fields import as_field
from phenostream.stages.features.cells import measure_cells
from phenostream.stages.tiling.survey import corrected, survey_light
from phenostream.stages.tiling.tiles import field_tiles


def measure_features(objects: Objects, field: Field | np.ndarray) -> Objects:
    """With the shape, intensity, texture and correlation features of each object and of the ring around it.

    The objects are taken for nuclei. Sizes are in pixels, and intensities in counts above the field's background. A
    field from `survey_field` also has its shading taken out. An object that others hide wholly has NaN features.
    """
    field = as_field(field)
    objects.check_in(field.shape)
    if not len(objects):
        return objects
    field = field if field.survey else survey_light(field)
    labels = objects.labels
    noise = dict(zip(field.channel_names, field.surveyed.noise, strict=True))
    x, y = box_centres(objects.boxes).T
    names: tuple[str, ...] = ()
    table = objects.features
    for tile in field_tiles(field.shape):
        owned = tile.owns(x, y)
        if not owned.any():
            continue
        # The neighbours in the halo are measured too, since they bound the rings.
        present = np.flatnonzero(measure_extents(labels[tile.window], len(objects)).areas)
        local_labels = renumbered(labels[tile.window], present, len(objects)).astype(np.int32, copy=False)
        images = {name: corrected(field, index, tile.box) for index, name in enumerate(field.channel_names)}
        features = measure_cells(local_labels, images, noise)
        if not names:
            names = tuple(features)
            table = np.full((len(objects), len(names)), np.nan, np.float32)
        table[present[owned[present]]] = np.array(list(features.values()), np.float32).T[owned[present]]
    return objects.with_features(names, table)
