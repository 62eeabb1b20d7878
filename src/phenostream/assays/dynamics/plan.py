"""Checking, before any work, that the movies can be measured; and finding how large their cells are."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from phenostream.assays import Recipe
from phenostream.assays.dynamics.classifier import DynamicsClassifier
from phenostream.assays.dynamics.movies import first_files, group_movies, is_tangled
from phenostream.assays.dynamics.route import as_frame, model_of
from phenostream.assays.dynamics.settings import DynamicsSettings
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.discovery import Inventory
from phenostream.files.fields import read_field
from phenostream.files.sheets.samples import Sheet, check_assigned
from phenostream.stages.detection.detector import load_detector
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import measure_levels

_FRAMES_TRIED = 5


def check(recipe: Recipe[DynamicsSettings], sheet: Sheet) -> None:
    """That the models fit each other, and that the sheet has one control condition at most."""
    spec = DetectorSpec.of(model_of(recipe))
    if not spec.masks or len(spec.channels) > 1:
        raise InputError("--model must be a detector of one channel, trained with masks")
    if "classifier" in recipe.models:
        detector = None if "model" in recipe.on_server else model_of(recipe)
        DynamicsClassifier.of(recipe.models["classifier"]).check_model(detector)
    controls = sorted({sample.condition for sample in sheet.values() if sample.control})
    if len(controls) > 1:
        raise InputError(
            f"--samples has several control conditions ({', '.join(controls)}); mark one in a `control` column"
        )


def plan(found: Inventory, sheet: Sheet) -> Inventory:
    """Without the images that are no part of a movie."""
    movies = group_movies(found.fields, found.title)
    if all(len(movie) == 1 for movie in movies.values()):
        raise InputError(
            found.fields[0].problem
            or "found no movie: a movie is a file with a time axis, or a folder of numbered frames"
        )
    for name, movie in movies.items():
        if is_tangled(movie):
            raise InputError(f"{name} seems to hold the frames of several movies; give each its own folder")
    check_assigned(first_files(movies), sheet, "movies")
    alone = (source for movie in movies.values() if len(movie) == 1 for source in movie.values())
    single = {source.file: "a single frame" for source in alone if not source.problem}
    fields = [source for source in found.fields if source.file not in single]
    return replace(found, fields=fields, unused=found.unused | single)


def settle(found: Inventory, recipe: Recipe[DynamicsSettings]) -> DynamicsSettings:
    """One cell size for the whole run, or areas would differ between frames by the scale that each was seen at."""
    settings = recipe.settings
    frames = _some_frames(found, recipe)
    if settings.cell_size or recipe.on_server.get("model", "label-free") != "label-free":
        return settings
    saved_size = "classifier" in recipe.models and DynamicsClassifier.of(recipe.models["classifier"]).cell_size
    if saved_size:
        return replace(settings, cell_size=float(saved_size))
    sizes = list(filter(None, (_cell_size(frame, recipe) for frame in frames)))
    return replace(settings, cell_size=float(f"{np.median(sizes):.3g}")) if sizes else settings


def _some_frames(found: Inventory, recipe: Recipe[DynamicsSettings]) -> list[Field]:
    """Raises `InputError` if some can be read, but none of those can be measured."""
    frames = []
    errors = []
    sources = [source for source in found.fields if not source.problem]
    for source in sources[:: 1 + len(found.fields) // _FRAMES_TRIED]:
        with suppress(InputError):
            field = read_field(source, found.root, recipe.settings.axes)
            try:
                frames.append(as_frame(field, recipe))
            except InputError as error:
                errors.append(f"{source.file}: {error}")
    if errors and not frames:
        raise InputError(errors[0])
    return frames


def _cell_size(frame: Field, recipe: Recipe[DynamicsSettings]) -> float | None:
    """In µm."""
    detector = load_detector(model_of(recipe))
    if not detector.spec.finds_its_scale:
        return None
    size = detector.typical_size(frame.pixels, measure_levels(frame.pixels, False))
    return size and size * (frame.pixel_size_um or 1)
