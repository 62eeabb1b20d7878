"""Surveying a fluorescence field: its background, shading, noise and focus, and how large its nuclei are."""

from dataclasses import replace

import cv2
import numpy as np

from phenostream.data.boxes import Box
from phenostream.data.channels import nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.survey import Survey
from phenostream.files.fields import as_field
from phenostream.stages.tiling import illumination, quality
from phenostream.stages.tiling.blobs import find_blobs, typical
from phenostream.stages.tiling.tiles import Tile, field_tiles, window_of


def survey_field(field: Field | np.ndarray, nuclei: str | int | None = None, flat: np.ndarray | None = None) -> Field:
    """The field with its `survey`, which `find_nuclei` needs and `measure_features` uses.

    `nuclei` names the DNA channel, unless the channel's own name shows it. `flat` is a flat field, as (channel, y, x)
    or one plane for all, with a mean of 1. With it the pixels come back evenly lit, and without their background.
    """
    field = as_field(field)
    survey = _noise_survey(field, nuclei_channel(field.channels, None if nuclei is None else str(nuclei)))
    if flat is not None:
        even, subtracted = _flatten(field.pixels, flat)
        field = replace(field, pixels=even)
        survey = replace(survey, subtracted=subtracted)
    return _with_nuclei(_with_background(field, survey))


def survey_light(field: Field) -> Field:
    """The field with a survey of its noise and background alone, for which it need show no nuclei."""
    return _with_background(field, _noise_survey(field, 0))


def without_artefacts(field: Field, artefacts: np.ndarray) -> Field:
    """The field surveyed again, outside a coarse mask of artefacts that may have misled the first survey."""
    first = field.surveyed
    survey = Survey(
        first.background, first.noise, first.saturation, first.nuclei, subtracted=first.subtracted, artefacts=artefacts
    )
    rows, columns = (np.arange(0, length, 1 + length // 1024) for length in field.shape)
    clear = ~in_artefact(replace(field, survey=survey), columns, rows[:, None])
    if clear.any():
        clipped = tuple(quality.saturation(plane[np.ix_(rows, columns)][clear]) for plane in field.pixels)
        survey = replace(survey, saturation=clipped)
    # A shadow can only have made the noise seem less.
    noise = tuple(map(max, first.noise, (quality.noise_level(plane, artefacts) for plane in field.pixels)))
    return _with_nuclei(_with_background(field, replace(survey, noise=noise, spots=first.spots)))


def corrected(field: Field, channel: int, box: Box | None = None) -> np.ndarray:
    """One channel of a surveyed field, or a box of it, as (y, x) float32 counts above the background, evenly lit."""
    if box is None:
        tiles = field_tiles(field.shape)
        if len(tiles) == 1:
            return corrected(field, channel, tiles[0].box)
        plane = np.empty(field.shape, np.float32)
        for tile in tiles:
            plane[window_of(tile.core)] = corrected(field, channel, tile.core)
        return plane
    survey = field.surveyed
    image = field.pixels[channel][window_of(box)].astype(np.float32)
    image -= illumination.evaluate(survey.background[channel], field.shape, box)
    if survey.shading.any():
        image *= np.exp(illumination.evaluate(-survey.shading, field.shape, box))
    return image


def occupied_tiles(field: Field) -> list[Tile]:
    """The tiles of a surveyed field that are not blank."""
    tiles = field_tiles(field.shape)
    return [tiles[number] for number in field.surveyed.occupied_tiles]


def in_artefact(field: Field, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether each of these points of a surveyed field is under an artefact."""
    height, width = field.shape
    artefacts = field.surveyed.artefacts
    rows, columns = artefacts.shape
    row = np.minimum(y * (rows / height), rows - 1).astype(int)
    column = np.minimum(x * (columns / width), columns - 1).astype(int)
    return artefacts[row, column]


def exposure(field: Field, channel: int) -> tuple[float, float, float]:
    """`quality.exposure` of a surveyed field, with the background as the camera gave it."""
    survey = field.surveyed
    background, light, noise = quality.exposure(
        field.pixels[channel], survey.background[channel], survey.noise[channel], survey.artefacts
    )
    return background + (survey.subtracted[channel] if survey.flattened else 0.0), light, noise


def _noise_survey(field: Field, nuclei: int) -> Survey:
    return Survey(
        background=np.zeros((len(field.pixels), 5, 5)),
        noise=tuple(map(quality.noise_level, field.pixels)),
        saturation=tuple(map(quality.saturation, field.pixels)),
        nuclei=nuclei,
    )


def _with_background(field: Field, survey: Survey) -> Field:
    if not survey.flattened:
        hidden = _with_margin(survey.artefacts) if survey.artefacts.any() else None
        surfaces = [illumination.fit_background(plane, hidden=hidden)[0] for plane in field.pixels]
        survey = replace(survey, background=np.stack(surfaces))
    return replace(field, survey=survey)


def _with_nuclei(field: Field) -> Field:
    """With the nuclei's size and brightness, the shading, the focus, and the tiles that hold anything."""
    survey = field.surveyed
    tiles = field_tiles(field.shape)
    by_tile = [_blobs(field, tile) for tile in tiles]
    blobs = np.concatenate(by_tile)
    if not len(blobs):
        return field
    nuclei = typical(blobs)
    diameter = float(np.median(nuclei["diameter"]))
    brightness = float(np.median(nuclei["brightness"]))
    spots = blobs[np.abs(np.log2(blobs["diameter"] / diameter)) < 0.6]
    shading = survey.shading
    if not survey.flattened:
        shading = illumination.fit_shading(nuclei["x"], nuclei["y"], nuclei["brightness"], field.shape)
    fullest = tiles[np.argmax([len(each) for each in by_tile])]
    survey = replace(
        survey,
        shading=shading,
        occupied_tiles=tuple(number for number, each in enumerate(by_tile) if len(each)),
        diameter=diameter,
        brightness=brightness,
        focus=_focus(field, fullest, brightness),
        spots=np.column_stack([spots["x"], spots["y"], spots["brightness"]]),
    )
    return replace(field, survey=survey)


def _blobs(field: Field, tile: Tile) -> np.ndarray:
    survey = field.surveyed
    blobs = find_blobs(corrected(field, survey.nuclei, tile.box), survey.noise[survey.nuclei])
    blobs["x"] += tile.box[0]
    blobs["y"] += tile.box[1]
    return blobs[tile.owns(blobs["x"], blobs["y"]) & ~in_artefact(field, blobs["x"], blobs["y"])]


def _focus(field: Field, tile: Tile, brightness: float) -> float | None:
    survey = field.surveyed
    x0, y0, x1, y1 = tile.box
    clear = ~in_artefact(field, np.arange(x0, x1), np.arange(y0, y1)[:, None]) if survey.artefacts.any() else None
    return quality.focus(corrected(field, survey.nuclei, tile.box), brightness, clear)


def _with_margin(artefacts: np.ndarray) -> np.ndarray:
    """A shadow is outlined by its nuclei. The bare background beyond them would pull the whole surface down."""
    side = 2 * (min(artefacts.shape) // 16) + 1
    wider = cv2.dilate(artefacts.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)
    return wider if wider.mean() < 0.85 else artefacts


def check_flat_field(flat: np.ndarray, pixels: np.ndarray) -> None:
    """Raises `InputError` unless the flat field fits the (channel, y, x) `pixels`."""
    if flat.shape[1:] != pixels.shape[1:] or len(flat) not in (1, len(pixels)):
        raise InputError(
            f"the flat field is {flat.shape} (channels, height, width) but the image is {pixels.shape}; "
            "give one of the same size, with one channel or as many as the image"
        )


def _flatten(pixels: np.ndarray, flat: np.ndarray) -> tuple[np.ndarray, tuple[float, ...]]:
    """The evenly lit pixels without their background, and each channel's mean background in counts."""
    check_flat_field(flat, pixels)
    even = pixels.astype(np.float32)
    levels = []
    for plane, gain in zip(even, np.broadcast_to(flat, pixels.shape), strict=True):
        surface, share = illumination.fit_background(plane, gain)
        background = illumination.evaluate(surface, plane.shape)
        plane -= background
        plane /= gain
        plane -= share
        levels.append(float(background.mean()) + share)
    return even, tuple(levels)
