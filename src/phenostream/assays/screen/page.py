"""The screen's report: a plate map, dose curves and ranked hits beside the pictures of one well."""

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import chain
from typing import Any

import pandas as pd

from phenostream.assays.screen.charts import dose_charts, fold_name, position_charts
from phenostream.report.page import Interactive, Page, Table
from phenostream.report.svg import drawable_text

MOST_CURVES = 24
"""The dose curves that the page shows at once, and that are saved as figures. Those with the lowest EC50 come first."""
MOST_PLATES_SAVED = 12
"""The plates whose row and column effects are saved as figures."""
_MOST_PLATE_NOTES = 20
_WELL_KEY = ["Metadata_Plate", "Metadata_Well"]

Json = Mapping[str, Any]
"""`run.json`, or an object within it."""


def screen_page(run: Json, tables: Mapping[str, pd.DataFrame], pictures: Iterable[tuple[str, object]]) -> Page:
    """Describe a screen's report.

    `tables` holds `fields`, `wells`, `treatments`, `curves` and `clusters`, as in the CSV files.
    `pictures` yields JSON values named `well-<row of wells>`, `controls-<plate>` and `cluster-<number>`.
    It is read only when the page is written.
    """
    plates = [plate for plate in run["plates"] if plate.get("shape")]
    fields = tables["fields"]
    image_quality = fields.groupby(_WELL_KEY)[["focus", "saturation"]].median()
    wells = tables["wells"].join(image_quality, on=_WELL_KEY)
    wells["place"] = _places(wells, len(plates))

    curves = tables["curves"].sort_values("ec50", kind="stable")
    curve_charts = dose_charts(curves, wells)
    plate_charts = [position_charts(plate["plate"], plate["row_effects"], plate["column_effects"]) for plate in plates]
    data = {
        "is_scored": run["summary"]["hits"] is not None,
        "most_curves": MOST_CURVES,
        "folds": {column: fold_name(column) for column in wells.columns if column.startswith("fold_")},
        "wells": _as_json(wells),
        "treatments": _as_json(tables["treatments"]),
        "clusters": _as_json(tables["clusters"]),
        "curves": [
            {"treatment": treatment, "chart": chart.name}
            for treatment, chart in zip(curves["treatment"], curve_charts, strict=True)
        ],
        "plates": [
            {**plate, "charts": [chart.name for chart in charts]}
            for plate, charts in zip(plates, plate_charts, strict=True)
        ],
    }
    context = {
        "settings": run["settings"],
        "scored_plate": next((plate for plate in plates if plate["scorer"]), None),
        "listings": _listings(fields, run["unused"], len(plates)),
    }
    assets = files("phenostream.assays.screen") / "assets"
    interactive = Interactive(
        template=assets / "screen.html",
        scripts=[files("phenostream.report") / "assets" / "plate.js", assets / "screen.js"],
        context=context,
        data=chain([("data", data)], pictures),
        charts=[*curve_charts[:MOST_CURVES], *chain(*plate_charts[:MOST_PLATES_SAVED])],
        browser_charts=[*curve_charts[MOST_CURVES:], *chain(*plate_charts[MOST_PLATES_SAVED:])],
    )
    title = plates[0]["plate"] if len(plates) == 1 else f"{len(plates)} plates"
    return Page("screen", title, _headline(run["summary"], wells, len(plates)), [], _notes(run, plates), interactive)


def _places(rows: pd.DataFrame, plate_count: int) -> list[str]:
    """Name each row's well, with its plate if there are several. A clicked point finds its well by this name."""
    if plate_count <= 1:
        return rows["Metadata_Well"].tolist()
    return [drawable_text(f"{plate} {well}") for plate, well in rows[_WELL_KEY].itertuples(index=False)]


def _as_json(table: pd.DataFrame) -> object:
    return json.loads(table.to_json(orient="split", index=False, double_precision=15))


def _headline(summary: Json, wells: pd.DataFrame, plate_count: int) -> dict[str, object]:
    hits = summary["hits"]
    z_prime = summary["z_prime"]
    return {
        "Hits": "not scored" if hits is None else f"{hits:,} of {wells['hit'].count():,} wells",
        "Toxic": summary["toxic"],
        "Cells": summary["objects"],
        "Fields": summary["fields"],
        "Fields left out": summary["failed_fields"] + summary["qc_failed_fields"],
        "Median Z′" if plate_count > 1 else "Z′": None if z_prime is None else f"{z_prime:.2f}",
    }


def _notes(run: Json, plates: Sequence[Json]) -> list[str]:
    notes = [f"Plate {plate['plate']}: {plate['note']}." for plate in plates if plate["note"]][:_MOST_PLATE_NOTES]
    if run["origin"].get("state"):
        notes.insert(0, "The folder is still being watched, so these results will change.")
    return notes


def _listings(fields: pd.DataFrame, unused: Mapping[str, str], plate_count: int) -> dict[str, Table]:
    flagged = fields[fields["qc"] != "pass"]
    problems = pd.DataFrame({"Well": _places(flagged, plate_count), "File": flagged["file"], "Why": flagged["reason"]})
    return {
        "Fields that are empty, failed, flagged or left out": Table(problems),
        "Files not used": Table(pd.DataFrame(unused.items(), columns=["File", "Why"])),
    }
