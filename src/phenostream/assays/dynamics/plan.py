"""Checking, before any work, that the movies can be measured; and finding how large their cells are."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from phenostream.assays import Recipe
from phenostream.assays.dynamics import route
from phenostream.assays.dynamics.movies import first_files, group_movies, is_tangled
from phenostream.assays.dynamics.saved import Saved
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.sources import FieldSource
from phenostream.files.discovery import Inventory
from phenostream.files.fields import read_field
from phenostream.files.sheets import samples
from phenostream.stages.detection.detector import load_detector
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import measure_levels

_LOOKS = 5


def check(recipe: Recipe, sheet: samples.Sheet) -> None:
    recipe.expect_roles(None, "model", "classifier")
    spec = DetectorSpec.of(route.model_of(recipe))
    if not spec.masks or len(spec.channels) > 1:
        raise InputError("--model must be a detector of one channel, trained with masks")
    if "classifier" in recipe.models:
        Saved.of(recipe.models["classifier"]).check_model(
            None if "model" in recipe.on_server else route.model_of(recipe)
        )
    if len(controls := {sample.condition for sample in sheet.values() if sample.control}) > 1:
        raise InputError(
            f"--samples has several control conditions ({', '.join(sorted(controls))}); mark one in a `control` column"
        )


def plan(
    found: Inventory, recipe: Recipe, sheet: samples.Sheet, whole: bool
) -> tuple[list[FieldSource], dict[str, str]]:
    movies = group_movies(found.fields, found.root.resolve().name)
    single = {
        source.file: "a single frame"
        for movie in movies.values()
        for source in movie.values()
        if len(movie) == 1 and not source.problem
    }
    if not whole:
        return found.fields, found.unused
    if all(len(movie) == 1 for movie in movies.values()):
        raise InputError(
            found.fields[0].problem
            or "found no movie: a movie is a file with a time axis, or a folder of numbered frames"
        )
    if tangled := [name for name, movie in movies.items() if is_tangled(movie)]:
        raise InputError(f"{tangled[0]} seems to hold the frames of several movies; give each its own folder")
    samples.check_assigned(first_files(movies), sheet, "movies")
    return [source for source in found.fields if source.file not in single], found.unused | single


def settle(root: Path, fields: list[FieldSource], recipe: Recipe) -> route.Settings:
    """One cell size for the whole run, or areas would differ between frames by the scale that each was seen at."""
    settings, frames, errors = recipe.settings, [], []
    for source in [field for field in fields if not field.problem][:: 1 + len(fields) // _LOOKS]:
        with suppress(InputError):
            field = read_field(source, root, settings.axes)
            try:
                frames.append(route.admit(field, recipe))
            except InputError as error:
                errors.append(f"{source.file}: {error}")
    if errors and not frames:
        raise InputError(errors[0])
    if settings.cell_size or recipe.on_server.get("model", "label-free") != "label-free":
        return settings
    if "classifier" in recipe.models and (saved := Saved.of(recipe.models["classifier"]).cell_size):
        return replace(settings, cell_size=saved)
    sizes = [size for frame in frames if (size := _cell_size(frame, recipe))]
    return replace(settings, cell_size=float(f"{np.median(sizes):.3g}")) if sizes else settings


def _cell_size(frame: Field, recipe: Recipe) -> float | None:
    detector = load_detector(route.model_of(recipe))
    size = (
        detector.typical_size(frame.pixels, measure_levels(frame.pixels, False))
        if detector.spec.finds_its_scale
        else None
    )
    return size and size * (frame.pixel_size_um or 1)
