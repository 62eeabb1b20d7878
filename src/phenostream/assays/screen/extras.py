"""What `--features` and `--classifier` add to each cell."""

import numpy as np

from phenostream.assays import Recipe
from phenostream.data.channels import Channel, nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field, cell_channels
from phenostream.models.bundle import Model
from phenostream.stages.anomaly.model import load_cell_model
from phenostream.stages.classification.classifier import load_classifier
from phenostream.stages.classification.measured import profile
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.detection.stage import Cells
from phenostream.stages.tiling import TiledField
from phenostream.stages.tiling.crops import cut_crops, upright
from phenostream.stages.tiling.patches import resized

CODE = "Cells_Code_"
_AT_ONCE = 512


def _field(tiled: TiledField) -> Field:
    return Field(tiled.pixels, tuple(map(Channel, tiled.channels, tiled.labels)))


def _pixels(tiled: TiledField, channels: list[str]) -> np.ndarray:
    return tiled.pixels[cell_channels(_field(tiled), channels, tiled.nuclei)]


def check_channels(field: Field, recipe: Recipe) -> None:
    """Raises `InputError` if `--detector`, `--features` or `--classifier` does not fit the field's channels."""
    nuclei = nuclei_channel(field.channels, recipe.settings.nuclei)
    for role in ("detector", "features", "classifier"):
        if role not in recipe.models:
            continue
        try:
            if role == "detector":
                DetectorSpec.of(recipe.models[role]).pixels_in(field, nuclei)
            else:
                cell_channels(field, recipe.models[role].manifest["channels"], nuclei)
        except InputError as error:
            raise InputError(f"--{role} does not fit the images: {error}") from error


def _some_at_a_time(boxes: np.ndarray) -> list[np.ndarray]:
    return np.array_split(boxes, 1 + len(boxes) // _AT_ONCE)


def codes(tiled: TiledField, cells: Cells, given: Model) -> tuple[tuple[str, ...], np.ndarray]:
    """Their names hold the model's digest, so that a reference is never applied to another model's codes."""
    model = load_cell_model(given)
    pixels = _pixels(tiled, model.spec.channels)
    side = model.spec.side_in(tiled.pixel_size_um)
    crops = (upright(cut_crops(pixels, boxes, side), model.spec.size) for boxes in _some_at_a_time(cells.boxes))
    values = np.concatenate([model.describe(some)[0] for some in crops])
    return tuple(f"{CODE}{given.digest[:8]}_{index}" for index in range(values.shape[1])), values


def classes(tiled: TiledField, cells: Cells, given: Model) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's best class and its confidence. A cell unlike any in training gets the number after the last class."""
    classifier = load_classifier(given)
    spec, rules = classifier.spec, classifier.rules
    if spec.features:
        channels = [tiled.channels[index] for index in cell_channels(_field(tiled), spec.channels, tiled.nuclei)]
        evidence = classifier.weigh_measured(channels, *profile(cells.feature_names, cells.features))
    else:
        pixels = _pixels(tiled, spec.channels)
        known = spec.pixel_size_um and tiled.pixel_size_um
        side = round((spec.crop or spec.patch) * (spec.pixel_size_um / tiled.pixel_size_um if known else 1))  # type: ignore[operator]
        crops = (cut_crops(pixels, boxes, int(np.clip(side, 4, 2048))) for boxes in _some_at_a_time(cells.boxes))
        batches = (np.array([[resized(plane, spec.size) for plane in crop] for crop in some]) for some in crops)
        evidence = classifier.weigh(np.concatenate(list(map(classifier.embed, batches))), np.ones(len(cells.boxes)))
    chances = rules.probabilities(rules.ballots(evidence.scores), np.ones(len(cells.boxes)))
    best = np.where(evidence.strangeness > rules.strange_patch, len(spec.classes), chances.argmax(1))
    return best.astype(np.int32), chances.max(1).astype(np.float32)
