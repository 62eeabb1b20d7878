"""One image's way through tiling, detection and the anomaly stage."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from phenostream.assays import Recipe
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.records import Outcome, Stored
from phenostream.data.sources import FieldSource
from phenostream.files.discovery import Inventory
from phenostream.files.fields import check_axes, read_field
from phenostream.files.sheets import samples
from phenostream.stages.anomaly.finding import LARGEST_CELL, detector_pixels, find_cells
from phenostream.stages.anomaly.model import CellModelSpec, fingerprint, load_cell_model
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.crops import cut_crops, upright, whole_crop

SHOWN = 8
"""Of each image, the strangest so many are kept for the report."""


@dataclass(frozen=True)
class Settings:
    refine: int = 0
    nuclei: str | None = None
    axes: str | None = None

    @property
    def for_fields(self) -> tuple:
        return "score", self.refine, self.nuclei

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", check_axes(self.axes))
        if not 0 <= self.refine <= 2000:
            raise InputError(f"--refine {self.refine} is not from 0 to 2000 steps")


@dataclass(frozen=True)
class Crops(Stored):
    fingerprint: int
    classes: list[str]
    boxes: np.ndarray
    confidence: np.ndarray
    on_border: np.ndarray
    crops: np.ndarray
    """Upright, and only of the cells that the border does not cut."""


@dataclass(frozen=True)
class Scores(Crops):
    """Its `crops` are those of the `shown` cells only."""

    scores: np.ndarray
    shown: np.ndarray
    codes: np.ndarray
    features: np.ndarray


def admit(field: Field, recipe: Recipe) -> Field:
    spec = CellModelSpec.of(recipe.models["model"])
    spec.pixels_of(field)
    if "detector" in recipe.models:
        detector_pixels(field, DetectorSpec.of(recipe.models["detector"]), recipe.settings.nuclei or spec.nuclei)
    if "detector" not in {*recipe.models, *recipe.on_server} and max(field.shape) > max(LARGEST_CELL, 2 * spec.side):
        raise InputError("it is too large for one cell; give --detector")
    return field


def plan(
    found: Inventory, recipe: Recipe, sheet: samples.Sheet, whole: bool
) -> tuple[list[FieldSource], dict[str, str]]:
    """Stops the run if none of a few images fits the model."""
    samples.check_named(found, sheet if whole else {})
    errors = []
    for source in found.fields[:: 1 + len(found.fields) // 3] if whole and "model" in recipe.models else ():
        with suppress(InputError):
            field = read_field(source, found.root, recipe.settings.axes)
            try:
                admit(field, recipe)
                return found.fields, found.unused
            except InputError as error:
                errors.append(f"{source.file}: {error}")
    if errors:
        raise InputError(errors[0])
    return found.fields, found.unused


def crop(field: Field, recipe: Recipe) -> Crops:
    spec, (height, width) = CellModelSpec.of(recipe.models["model"]), field.shape
    pixels = spec.pixels_of(field)
    if "detector" in recipe.models:
        found, names = find_cells(field, recipe.models["detector"], recipe.settings.nuclei or spec.nuclei)
        classes, boxes, confidence = [names[kind] for kind in found.classes], found.boxes, found.confidence
        cut = found.on_border(height, width)
        crops = cut_crops(pixels, boxes[~cut], spec.side_in(field.pixel_size_um))
    else:
        count = int((pixels != pixels[:, :1, :1]).any())  # A picture of one value shows no cell.
        classes, confidence, cut = ["cell"] * count, np.ones(count, np.float32), np.zeros(count, bool)
        boxes, crops = np.array([[0, 0, width, height]], np.float32)[:count], whole_crop(pixels)[:count]
    status, reason = ("ok", "") if len(boxes) else ("empty", "no cells found")
    outcome = Outcome(
        status, reason, len(boxes), len(crops), width=width, height=height, pixel_size_um=field.pixel_size_um
    )
    return Crops(outcome, fingerprint(pixels), classes, boxes, confidence, cut, upright(crops, spec.size))


def score(given: Crops, recipe: Recipe) -> Scores:
    scores = np.full(len(given.boxes), np.nan, np.float32)
    if not len(given.crops):
        return Scores(**vars(given), scores=scores, shown=np.empty(0, int), codes=np.empty(0), features=np.empty(0))
    scored = load_cell_model(recipe.models["model"]).score(given.crops, recipe.settings.refine)
    scores[~given.on_border] = scored.scores
    rows = np.argsort(-scored.scores, kind="stable")[:SHOWN]
    return Scores(
        **vars(replace(given, crops=given.crops[rows].astype(np.float16))),
        scores=scores,
        shown=np.flatnonzero(~given.on_border)[rows],
        codes=scored.codes[rows],
        features=scored.features[rows],
    )
