"""One field's way through the stages."""

import tempfile
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from phenostream import stages
from phenostream.assays import Recipe, Step
from phenostream.assays.screen.measures import describe_population
from phenostream.assays.screen.settings import ScreenSettings
from phenostream.assays.screen.thumbnails import make_thumbnails
from phenostream.data.channels import nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field, cell_channels
from phenostream.data.field_result import FieldResult
from phenostream.data.objects import Objects
from phenostream.data.records import Outcome
from phenostream.files.fields import read_flat_field
from phenostream.models.bundle import Model, built_in
from phenostream.stages.tiling.survey import exposure


def survey(given: FieldResult, recipe: Recipe[ScreenSettings]) -> FieldResult:
    """The field with its survey, and evenly lit if there is a flat field."""
    return replace(given, pixels=stages.survey_field(given.field, recipe.settings.nuclei, flat_field(recipe)))


def measure(given: FieldResult, recipe: Recipe[ScreenSettings]) -> FieldResult:
    """The cells with their features, and the previews `thumbnails` and `tops`."""
    check_channels(given.field, recipe)
    cells, field = stages.measure_around_artefacts(given.field, detector_of(recipe))
    outcome = _outcome(given.outcome, field, cells)
    if "classifier" in recipe.models:
        cells = stages.classify(cells, field, recipe.models["classifier"])
    if "features" in recipe.models:
        cells = stages.encode(cells, field, recipe.models["features"])
    thumbnails, tops = make_thumbnails(field)
    result = replace(given, outcome=outcome, previews={"thumbnails": thumbnails, "tops": tops})
    return result.with_objects(cells, "no nuclei found")


ROUTE = (
    Step("tiling", survey, models=("flat_field",)),
    Step("detection", measure, models=("detector", "features", "classifier")),
)


def flat_field(recipe: Recipe[ScreenSettings]) -> np.ndarray | None:
    """(channel, y, x) gains with a mean of 1, if the run has a flat field."""
    return _gains(recipe.models["flat_field"], recipe.settings.axes) if "flat_field" in recipe.models else None


def detector_of(recipe: Recipe[ScreenSettings]) -> Model | None:
    """None for the threshold."""
    return recipe.models.get("detector") or (built_in("nuclei") if recipe.settings.detector == "nuclei" else None)


def check_channels(field: Field, recipe: Recipe[ScreenSettings]) -> None:
    """Raises `InputError` if `--detector`, `--features` or `--classifier` does not fit the field's channels."""
    from phenostream.stages.detection.spec import DetectorSpec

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


@lru_cache(maxsize=4)
def _gains(flat_field: Model, axes: str | None) -> np.ndarray:
    if flat_field.task != "flat-field":
        raise InputError(f"--flat-field is a {flat_field.task}, not an image")
    with tempfile.TemporaryDirectory() as folder:
        flat_field.save(Path(folder))
        return read_flat_field(Path(folder, *flat_field.files), axes)


def _outcome(start: Outcome, field: Field, cells: Objects) -> Outcome:
    """All that quality control and the population tests need, so that they load no field."""
    survey = field.surveyed
    exposures = [exposure(field, channel) for channel in range(len(field.channels))]
    background, light, noise = zip(*exposures, strict=True)
    labels = cells.labels
    return replace(
        start,
        whole_cells=int(np.count_nonzero(cells.is_usable)),
        channels=field.channel_names,
        nuclei=field.channel_names[survey.nuclei],
        nucleus_diameter=survey.diameter,
        nucleus_brightness=survey.brightness,
        coverage=np.count_nonzero(labels) / labels.size,
        focus=survey.focus,
        saturation=max(survey.saturation),
        artefact=float(survey.artefacts.mean()),
        background=background,
        light=light,
        noise=noise,
        population=describe_population(field, cells, cells.is_usable),
    )
