"""The reports of `evaluate` and `morph`. They show what has been computed, and compute nothing."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from phenostream.report import overlays
from phenostream.report.figures import Line, intervals, line_chart
from phenostream.report.page import Confusion, Gallery, Legend, Page, Picture, Section, Table
from phenostream.stats.distances import evenly
from phenostream.training.evaluation.figures import OUTCOMES
from phenostream.training.evaluation.label_errors import FOUND_COLOUR, LABELLED_COLOUR
from phenostream.training.evaluation.saving import Facts

_MOST_NOTES = 10
_MOST_DOTS = 1000
_CLASSIFIER_SHARES = {
    "patch_accuracy": "Patches that are right",
    "specimen_accuracy": "Specimens whose best class is right",
    "issued": "Specimens that get a call",
    "issued_accuracy": "Calls that are right",
    "other_classes_inconclusive": "Specimens of other classes that get no call",
}


def detector_page(title: str, facts: Facts, label_errors: Iterable[Picture]) -> Page:
    """Describe a detector's report, with pictures of the likely label errors."""
    classes = facts["classes"]
    outcomes = {name.replace("_", " "): {"count": facts[name]} for name in OUTCOMES}
    confusion = Confusion([*classes, "(not labelled)"], [*classes, "(missed)"], facts["confusion"])
    outlines = Legend({"labelled": LABELLED_COLOUR, "found": FOUND_COLOUR})
    problems = facts["problems"]
    sections = [
        Section("At the thresholds, IoU 0.5", [_table(facts["by_class"], "class"), _table(outcomes, "outcome")]),
        Section("Confusion", [confusion]),
        Section("COCO box figures", _coco_tables(facts["box"])),
        Section("COCO mask figures", _coco_tables(facts["mask"])),
        Section(
            f"Likely label errors ({len(facts['label_errors'])}), surest first",
            [outlines, Gallery(label_errors, width=200)],
        ),
        Section("Bad annotations", [Table(pd.DataFrame({"problem": problems}))] if problems else []),
    ]
    headline = {"Images": facts["images"], "Box AP50": facts["box"]["ap50"], "F1": facts["f1"]}
    if facts["mask"]:
        headline["Mask AP50"] = facts["mask"]["ap50"]
    return Page("evaluate", title, headline, sections)


def classifier_page(title: str, facts: Facts) -> Page:
    """Describe a classifier's report."""
    shares = {
        label: (facts[name]["value"], facts[name]["low"], facts[name]["high"])
        for name, label in _CLASSIFIER_SHARES.items()
        if facts[name]["of"]
    }
    ideal = Line("ideal", [0, 1], [0, 1], colour="#c9ced6")
    calibration = _accuracy_line(facts["calibration"], "confidence")
    surest_first = _accuracy_line(facts["accuracy_by_share"], "share")
    confidence_charts = [
        line_chart("calibration", "Calibration", "Confidence", "Accuracy", [ideal, calibration]),
        line_chart("accuracy-by-share", "The surest specimens first", "Share called", "Accuracy", [surest_first]),
    ]
    reasons = pd.DataFrame(facts["inconclusive"].items(), columns=["reason", "specimens"])
    sections = [
        Section("Accuracy, with 95% intervals", [intervals("accuracy", shares)]),
        Section("Confidence", confidence_charts),
        Section("Best class against true class", [Confusion(facts["classes"], facts["classes"], facts["confusion"])]),
        Section("Errors among the calls", [_table(facts["errors_by_call"], "call")]),
        Section("Why specimens got no call", [Table(reasons)]),
    ]
    return Page("evaluate", title, {"Specimens": facts["specimens"]}, sections, facts["problems"][:_MOST_NOTES])


def cell_model_page(title: str, facts: Facts) -> Page:
    """Describe the report of a model of normal cells."""
    sections = [Section("Each class against normal cells", [_table(facts["classes"], "class")])]
    return Page("evaluate", title, {"AUROC": facts["auroc"]}, sections, facts["problems"][:_MOST_NOTES])


def morph_page(
    title: str,
    end_names: Sequence[str],
    strip: np.ndarray,
    directions: np.ndarray,
    cells: pd.DataFrame | None,
    problems: Sequence[str],
) -> Page:
    """Describe the report of `morph`.

    `strip` and `directions` are pictures of shape (y, x, blue-green-red).
    `cells` has a row for each cell, with its `class` and its place `x` and `y` in the latent space.
    """
    first, last = end_names
    strip_caption = "The real cells, turned upright, are at the ends. Those between are generated."
    directions_caption = "A row for each, from −3 to +3 standard deviations. All are generated."
    sections = [
        Section(f"From {first} to {last}", [_one_picture(strip, strip_caption)]),
        Section("The main directions among normal cells", [_one_picture(directions, directions_caption)]),
    ]
    if cells is not None:
        dots = [_dots(str(name), rows) for name, rows in cells.groupby("class")]
        chart = line_chart("cells-by-class", "", "First direction", "Second direction", dots)
        sections.append(Section("Cells by class", [chart]))
    return Page("morph", title, {}, sections, problems[:_MOST_NOTES])


def _table(rows: Mapping[str, Facts], first_column: str) -> Table:
    return Table(pd.DataFrame([{first_column: name, **row} for name, row in rows.items()]))


def _coco_tables(coco: Facts | None) -> list[Table]:
    if not coco:
        return []
    return [_table(coco[f"by_{grouping}"], grouping) for grouping in ("class", "size", "density")]


def _accuracy_line(rows: Sequence[Facts], against: str) -> Line:
    return Line("", [row[against] for row in rows], [row["accuracy"] for row in rows], dots=True)


def _one_picture(picture: np.ndarray, caption: str) -> Gallery:
    return Gallery([Picture("", caption, overlays.jpeg(picture))], width=max(picture.shape[1], 600))


def _dots(name: str, cells: pd.DataFrame) -> Line:
    x = evenly(cells["x"].to_numpy(), _MOST_DOTS)
    y = evenly(cells["y"].to_numpy(), _MOST_DOTS)
    return Line(name, x, y, dots=True, joined=False)
