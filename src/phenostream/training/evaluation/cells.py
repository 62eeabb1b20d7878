"""`evaluate` for a model of normal cells, on crops in a folder for each class."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from phenostream.data.errors import InputError
from phenostream.files.annotations.folders import list_pictures, read_picture
from phenostream.files.output.folder import open_output
from phenostream.files.sheets.records import spelling
from phenostream.models.bundle import Model
from phenostream.report import static
from phenostream.stages.anomaly.model import CellModel, load_cell_model
from phenostream.stages.tiling.crops import upright, whole_crop
from phenostream.stats.effects import common_language

FORMAT_VERSION = 1


def read_crop(model: CellModel, path: Path, axes: str | None) -> np.ndarray:
    field = read_picture(path, axes)
    try:
        return upright(whole_crop(model.spec.pixels_of(field)), model.spec.size)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def read_classes(model: CellModel, data: Path, axes: str | None) -> tuple[np.ndarray, pd.DataFrame, list[str]]:
    """The crops, each one's file and class, and the problems."""
    crops, rows, problems = [], [], []
    for file in list_pictures(data):
        try:
            crops.append(read_crop(model, data / file, axes))
            rows.append((file, PurePosixPath(file).parts[0] if "/" in file else data.resolve().name))
        except InputError as error:
            problems.append(str(error))
    if not crops:
        raise InputError(problems[0])
    return np.concatenate(crops), pd.DataFrame(rows, columns=["file", "class"]), problems


def judge_cells(given: Model, data: Path, axes: str | None, refine: int = 0) -> dict[str, Any]:
    """Classes that the model learnt from are normal. If `data` has none, its own held-out cells stand for them."""
    model = load_cell_model(given)
    crops, cells, problems = read_classes(model, data, axes)
    scores, (held_out, _, cutoff) = model.score(crops, refine).scores, model.reference(refine)
    is_normal = cells["class"].map(spelling).isin(set(map(spelling, model.spec.normal_classes))).to_numpy()
    normal = scores[is_normal] if is_normal.any() else held_out
    classes = {
        str(name): {"cells": len(rows), "normal": bool(is_normal[rows[0]])}
        | {"outlier_fraction": float((scores[rows] > cutoff).mean()), "auroc": common_language(scores[rows], normal)}
        for name, rows in cells.groupby("class").indices.items()
    }
    auroc = None if is_normal.all() else common_language(scores[~is_normal], normal)
    return {"auroc": auroc, "classes": classes, "problems": problems[:200]}


def evaluate(model: Model, data: Path, out: Path | None, axes: str | None, refine: int) -> dict[str, Any]:
    facts: dict[str, Any] = {"format_version": FORMAT_VERSION, "task": model.task, "model": model.digest}
    facts |= judge_cells(model, data, axes, refine)
    if out:
        table = pd.DataFrame([{"class": name, **row} for name, row in facts["classes"].items()])
        with (
            open_output(out, [data / file for file in list_pictures(data)]) as output,
            output.replacing_results() as folder,
        ):
            (folder / "evaluation.json").write_text(json.dumps(facts, indent=1), encoding="utf-8")
            sections = [static.section("Each class against normal cells", static.table(table))]
            title, totals = data.resolve().name, {"AUROC": facts["auroc"]}
            static.write_page(folder / "report.html", "evaluate", title, totals, facts["problems"][:10], sections)
    return facts
