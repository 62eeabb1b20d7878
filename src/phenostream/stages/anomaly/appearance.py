"""Describing and scoring cells by their pixels."""

from dataclasses import replace

import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.field import Field, cell_channels
from phenostream.data.objects import Objects
from phenostream.files.fields import as_field
from phenostream.models.bundle import Model, ModelName, load_model
from phenostream.stages.anomaly import CODE
from phenostream.stages.anomaly.model import LARGEST_CELL, CellModelSpec, load_cell_model
from phenostream.stages.tiling.crops import cut_crops, upright, whole_crop

_AT_ONCE = 512


def encode(objects: Objects, field: Field | np.ndarray, model: Model | ModelName) -> Objects:
    """With a model's description of each cell as more features, `Cells_Code_<digest>_<number>`.

    The model's digest is in the names so that a reference is never applied to another model's codes.
    """
    field = as_field(field)
    objects.check_in(field.shape)
    cell_model = load_cell_model(load_model(model))
    if not len(objects):
        return objects
    spec = cell_model.spec
    pixels = field.pixels[cell_channels(field, spec.channels)]
    side = spec.side_in(field.pixel_size_um)
    batches = np.array_split(objects.boxes, 1 + len(objects) // _AT_ONCE)
    crops = (upright(cut_crops(pixels, boxes, side), spec.size) for boxes in batches)
    values = np.concatenate([cell_model.describe(some)[0] for some in crops])
    names = [f"{CODE}{cell_model.model.digest[:8]}_{index}" for index in range(values.shape[1])]
    return objects.with_features(names, values)


def score_appearance(
    objects: Objects | None, field: Field | np.ndarray, model: Model | ModelName, refine: int = 0
) -> Objects:
    """With each cell's `score` by a model of normal cells, and whether it is an `outlier`. Higher is stranger.

    With None for `objects`, the whole field is one cell. A cell that the border cuts has a score of NaN. `refine` is
    the number of steps by which a GAN optimises each cell's code; it needs torch.

    Three more columns hold an array for each cell: its upright `crop`, as (channel, y, x) in standard deviations; the
    `code` from which `CellModel.decode` draws it; and the `embedding` by which `CellModel.nearest` finds its like.
    """
    field = as_field(field)
    cell_model = load_cell_model(load_model(model))
    spec = cell_model.spec
    if refine and spec.task != "gan":
        raise InputError("--refine needs a model from `train gan`")
    pixels = spec.pixels_of(field)
    if objects is None:
        objects = _as_one_cell(field, pixels, spec)
        crops = whole_crop(pixels)[: len(objects)]
    else:
        objects.check_in(field.shape)
        crops = cut_crops(pixels, objects.boxes[objects.is_usable], spec.side_in(field.pixel_size_um))
    usable = objects.is_usable

    def for_all_cells(values: np.ndarray) -> np.ndarray:
        column = np.full((len(objects), *values.shape[1:]), np.nan, np.float32)
        column[usable] = values
        return column

    if not usable.any():
        return objects.with_columns(score=for_all_cells(np.empty(0)), outlier=np.zeros(len(objects), bool))
    crops = upright(crops, spec.size)
    scored = cell_model.score(crops, refine)
    scores = for_all_cells(scored.scores)
    return objects.with_columns(
        score=scores,
        outlier=scores > cell_model.held_out(refine).cutoff,
        crop=for_all_cells(crops),
        code=for_all_cells(scored.codes),
        embedding=for_all_cells(scored.features),
    )


def check_is_one_cell(field: Field, spec: CellModelSpec) -> None:
    """Raises `InputError` if the field is too large for that."""
    if max(field.shape) > max(LARGEST_CELL, 2 * spec.side):
        raise InputError("it is too large for one cell; give --detector")


def _as_one_cell(field: Field, pixels: np.ndarray, spec: CellModelSpec) -> Objects:
    """A picture of one value shows no cell."""
    check_is_one_cell(field, spec)
    height, width = field.shape
    count = int((pixels != pixels[:, :1, :1]).any())
    cell = field.holding(Objects.found(np.array([[0, 0, width, height]], np.float32)[:count]))
    return replace(cell, class_names=("cell",)).with_columns(on_border=np.zeros(count, bool))
