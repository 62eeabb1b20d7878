"""`evaluate` for a model of normal cells, on crops in a folder for each class."""

from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from phenostream.data.errors import InputError
from phenostream.files.annotations.folders import list_pictures, read_picture
from phenostream.files.sheets.records import spelling
from phenostream.models.bundle import Model
from phenostream.stages.anomaly.model import CellModel, load_cell_model
from phenostream.stages.tiling.crops import upright, whole_crop
from phenostream.stats.effects import common_language
from phenostream.training.evaluation.pages import cell_model_page
from phenostream.training.evaluation.saving import Facts, facts_about, save_evaluation

_MOST_PROBLEMS = 200


def evaluate(model: Model, data: Path, out: Path | None, axes: str | None, refine: int) -> Facts:
    """Return the contents of `evaluation.json`, and write it and a report to `out` if that is given."""
    facts = facts_about(model) | judge_cells(model, data, axes, refine)
    if out:
        inputs = [data / file for file in list_pictures(data)]
        save_evaluation(facts, cell_model_page(data.resolve().name, facts), out, inputs)
    return facts


def judge_cells(given: Model, data: Path, axes: str | None, refine: int = 0) -> Facts:
    """Measure how well the scores tell each class from normal cells, as an AUROC and a share of outliers.

    Classes that the model learnt from are normal. If `data` has none, the model's held-out cells stand for them.
    """
    model = load_cell_model(given)
    crops, cells, problems = read_classes(model, data, axes)
    scores = model.score(crops, refine).scores
    held_out = model.held_out(refine)
    cutoff = held_out.cutoff

    normal_classes = {spelling(name) for name in model.spec.normal_classes}
    is_normal = cells["class"].map(spelling).isin(normal_classes).to_numpy()
    normal_scores = scores[is_normal] if is_normal.any() else held_out.scores
    classes = {
        str(name): {
            "cells": len(rows),
            "normal": bool(is_normal[rows[0]]),
            "outlier_fraction": float((scores[rows] > cutoff).mean()),
            "auroc": common_language(scores[rows], normal_scores),
        }
        for name, rows in cells.groupby("class").indices.items()
    }
    auroc = None if is_normal.all() else common_language(scores[~is_normal], normal_scores)
    return {"auroc": auroc, "classes": classes, "problems": problems[:_MOST_PROBLEMS]}


def read_crop(model: CellModel, path: Path, axes: str | None) -> np.ndarray:
    """Read a picture of one cell as an upright crop, of shape (1, channels, size, size), in standard deviations."""
    field = read_picture(path, axes)
    try:
        return upright(whole_crop(model.spec.pixels_of(field)), model.spec.size)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def read_classes(model: CellModel, data: Path, axes: str | None) -> tuple[np.ndarray, pd.DataFrame, list[str]]:
    """Read every picture under `data`, taking its class from the folder that it is in.

    Returns the crops, of shape (cells, channels, size, size), a table of each one's `file` and `class`,
    and a message for each picture that could not be used.
    """
    crops = []
    rows = []
    problems = []
    for file in list_pictures(data):
        try:
            crops.append(read_crop(model, data / file, axes))
        except InputError as error:
            problems.append(str(error))
            continue
        class_name = PurePosixPath(file).parts[0] if "/" in file else data.resolve().name
        rows.append((file, class_name))
    if not crops:
        raise InputError(problems[0])
    return np.concatenate(crops), pd.DataFrame(rows, columns=["file", "class"]), problems
