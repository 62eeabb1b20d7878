"""`morph`: looking into a GAN's or an autoencoder's latent space."""

import io
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from phenostream.data.errors import InputError
from phenostream.data.results import File, Part, Table
from phenostream.data.schemas import Schema, typed
from phenostream.files.annotations.folders import list_pictures
from phenostream.files.output.folder import check_output, open_output
from phenostream.files.results import write_results
from phenostream.models.bundle import Model
from phenostream.report import cell_pictures
from phenostream.report.rendering import write_page
from phenostream.stages.anomaly.model import CellModel, load_cell_model
from phenostream.training.evaluation.cells import read_classes, read_crop
from phenostream.training.evaluation.pages import morph_page

DIRECTIONS = 6
_STANDARD_DEVIATIONS = np.arange(-3, 4)
_FRAMES = 40
_FRAME_MILLISECONDS = 60
CELLS = Schema("cells.csv", typed("string", "file class") | typed("float64", "x y"))
_RESULTS = ("strip.png", "directions.png", "morph.gif", "run.json", "report.html")
_RESULTS_WITH_CELLS = (*_RESULTS, "cells.csv", "figures/")


def morph(
    given: Model, ends: tuple[Path, Path], out: Path, steps: int, refine: int, cells: Path | None, axes: str | None
) -> Path:
    """Draw `steps` cells on the way from one picture to another, and the latent space's main directions.

    `cells` is a folder of crops by class, to be plotted along the first two directions. Returns `out`.
    """
    model = load_cell_model(given)
    if not model.draws or (refine and model.spec.task != "gan"):
        raise InputError("`morph` needs a model from `train gan` or `train autoencoder`, and --refine a GAN")
    if not 2 <= steps <= 100 or not 0 <= refine <= 2000:
        raise InputError("--steps is from 2 to 100, and --refine up to 2000")
    inputs = list(ends)
    if cells:
        inputs += [cells / file for file in list_pictures(cells)]
    check_output(out, _RESULTS_WITH_CELLS if cells else _RESULTS, inputs)

    real = np.concatenate([read_crop(model, path, axes) for path in ends])
    first_code, last_code = model.score(real, refine).codes
    between = model.decode(np.linspace(first_code, last_code, steps))
    strip = cell_pictures.sheet(np.concatenate([real[:1], between, real[1:]]), steps + 2)
    frames = model.decode(np.linspace(first_code, last_code, _FRAMES))
    directions = cell_pictures.sheet(model.decode(_along_main_directions(model)), len(_STANDARD_DEVIATIONS))

    parts: list[Part] = [
        File("strip.png", _png(strip)),
        File("directions.png", _png(directions)),
        File("morph.gif", _animation(frames)),
    ]
    places = None
    problems: list[str] = []
    if cells:
        places, problems = _place_cells(model, cells, axes)
        parts.append(Table(CELLS, places))
    run = {"assay": "morph", "models": {"model": given.digest}, "summary": {"failed_fields": len(problems)}}
    page = morph_page(model.spec.task, [path.name for path in ends], strip, directions, places, problems)

    with open_output(out, inputs) as output, output.replacing_results() as folder:
        write_results(folder, [], parts, run)
        write_page(page, folder)
    return out


def _main_directions(codes: np.ndarray, count: int) -> np.ndarray:
    """Find the principal components of codes of shape (cells, latent), largest first.

    The result has the shape (count, latent), and each row is as long as the standard deviation along it.
    """
    variances, directions = np.linalg.eigh(np.cov(codes.T))
    smallest_first = (directions * np.sqrt(variances.clip(1e-12))).T
    return smallest_first[::-1][:count]


def _along_main_directions(model: CellModel) -> np.ndarray:
    """Step from the mean normal cell along each direction. The codes have the shape (directions × steps, latent)."""
    codes = model.normals.codes
    moves = _main_directions(codes, DIRECTIONS)[:, None] * _STANDARD_DEVIATIONS[:, None]
    return (codes.mean(axis=0) + moves).reshape(-1, codes.shape[1])


def _place_cells(model: CellModel, data: Path, axes: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Give each cell its `x` and `y` along these cells' two main directions, and list the unusable pictures."""
    crops, cells, problems = read_classes(model, data, axes)
    if len(crops) < 3:
        raise InputError(f"--cells {data} holds fewer than three cells")
    codes = model.describe(crops)[1]
    directions = _main_directions(codes, 2)
    unit_directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    x, y = unit_directions @ (codes - codes.mean(axis=0)).T
    return cells.assign(x=x, y=y), problems


def _png(picture: np.ndarray) -> bytes:
    _, encoded = cv2.imencode(".png", picture)
    return bytes(encoded.tobytes())


def _animation(crops: np.ndarray) -> bytes:
    """A GIF that runs through the crops and back again, without end."""
    forwards = [Image.fromarray(cell_pictures.picture(crop)[..., ::-1]) for crop in crops]
    backwards = forwards[-2:0:-1]
    file = io.BytesIO()
    forwards[0].save(
        file, "GIF", save_all=True, append_images=forwards[1:] + backwards, duration=_FRAME_MILLISECONDS, loop=0
    )
    return file.getvalue()
