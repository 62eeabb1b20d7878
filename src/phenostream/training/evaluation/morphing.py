"""`morph`: looking into a GAN's or an autoencoder's latent space."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from phenostream.data.errors import InputError
from phenostream.files import results
from phenostream.files.annotations.folders import list_pictures
from phenostream.files.output.folder import check_output, open_output
from phenostream.models.bundle import Model
from phenostream.report import cell_pictures, charts, overlays, static
from phenostream.stages.anomaly.model import CellModel, load_cell_model
from phenostream.stats.distances import evenly
from phenostream.training.evaluation.cells import read_classes, read_crop

DIRECTIONS = 6
_FRAMES = 40
_RESULTS = ("strip.png", "directions.png", "morph.gif", "run.json", "report.html")


def morph(
    given: Model, ends: tuple[Path, Path], out: Path, steps: int, refine: int, cells: Path | None, axes: str | None
) -> Path:
    model = load_cell_model(given)
    if not model.draws or (refine and model.spec.task != "gan"):
        raise InputError("`morph` needs a model from `train gan` or `train autoencoder`, and --refine a GAN")
    if not 2 <= steps <= 100 or not 0 <= refine <= 2000:
        raise InputError("--steps is from 2 to 100, and --refine up to 2000")
    inputs = [*ends, *(cells / file for file in list_pictures(cells))] if cells else [*ends]
    check_output(out, [*_RESULTS, "cells.csv"] if cells else _RESULTS, inputs)
    crops = np.concatenate([read_crop(model, path, axes) for path in ends])
    first, last = model.score(crops, refine).codes
    strip = cell_pictures.sheet(
        np.concatenate([crops[:1], model.decode(np.linspace(first, last, steps)), crops[1:]]), steps + 2
    )
    frames = [
        Image.fromarray(cell_pictures.picture(each)[..., ::-1])
        for each in model.decode(np.linspace(first, last, _FRAMES))
    ]
    directions = cell_pictures.sheet(model.decode(_along_main_directions(model)), 7)
    sections = [
        _shown(
            f"From {ends[0].name} to {ends[1].name}",
            strip,
            "The real cells, turned upright, are at the ends. Those between are generated.",
        ),
        _shown(
            "The main directions among normal cells",
            directions,
            "A row for each, from −3 to +3 standard deviations. All are generated.",
        ),
    ]
    with open_output(out, inputs) as output, output.replacing_results() as folder:
        for name, picture in (("strip.png", strip), ("directions.png", directions)):
            results.write_bytes(folder / name, cv2.imencode(".png", picture)[1].tobytes())
        frames[0].save(
            folder / "morph.gif", save_all=True, append_images=frames[1:] + frames[-2:0:-1], duration=60, loop=0
        )
        tables = {}
        problems: list[str] = []
        if cells:
            tables["cells"], problems = _two_dimensions(model, cells, axes)
            groups = tables["cells"].groupby("class")
            dots = [
                charts.Line(
                    str(name),
                    evenly(rows["x"].to_numpy(), 1000),
                    evenly(rows["y"].to_numpy(), 1000),
                    dots=True,
                    joined=False,
                )
                for name, rows in groups
            ]
            sections.append(
                static.section(
                    "Cells by class", charts.row(charts.chart("", "First direction", "Second direction", dots))
                )
            )
        results.write_tables(
            folder,
            tables,
            {"assay": "morph", "models": {"model": given.digest}, "summary": {"failed_fields": len(problems)}},
        )
        static.write_page(folder / "report.html", "morph", model.spec.task, {}, problems[:10], sections)
    return out


def _shown(title: str, picture: np.ndarray, caption: str) -> str:
    return static.section(title, static.gallery([("", caption, overlays.jpeg(picture))], max(picture.shape[1], 600)))


def _main_directions(codes: np.ndarray, count: int) -> np.ndarray:
    """Rows as long as the standard deviation along them."""
    variances, directions = np.linalg.eigh(np.cov(codes.T))
    return (directions * np.sqrt(variances.clip(1e-12))).T[::-1][:count]


def _along_main_directions(model: CellModel) -> np.ndarray:
    codes = model.normals.codes
    moves = _main_directions(codes, DIRECTIONS)[:, None] * np.arange(-3, 4)[:, None]
    return (codes.mean(0) + moves).reshape(-1, codes.shape[1])


def _two_dimensions(model: CellModel, data: Path, axes: str | None) -> tuple[pd.DataFrame, list[str]]:
    crops, cells, problems = read_classes(model, data, axes)
    if len(crops) < 3:
        raise InputError(f"--cells {data} holds fewer than three cells")
    codes = model.describe(crops)[1]
    directions = _main_directions(codes, 2)
    x, y = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ (codes - codes.mean(0)).T
    return cells.assign(x=x, y=y), problems
