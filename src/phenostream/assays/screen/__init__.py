"""The `screen` assay: cells that differ from their plate's negative controls, and wells ranked by them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from phenostream.assays import Assay, Job, Message, ModelOption, Quality, Recipe, Run, SheetOption, Step
from phenostream.assays.assay import mask_files
from phenostream.assays.screen.settings import ScreenSettings
from phenostream.data.errors import InputError

if TYPE_CHECKING:
    from phenostream.assays.live import LiveView
    from phenostream.data.results import Part, Results
    from phenostream.data.schemas import Schema
    from phenostream.data.sources import FieldSource
    from phenostream.files.discovery import Inventory
    from phenostream.files.sheets.platemap import PlateMap
    from phenostream.report.page import Page


class Screen(Assay[ScreenSettings, "PlateMap"]):
    """Rank wells by how their cells differ from the negative controls."""

    name = "screen"
    settings = ScreenSettings
    sheet = SheetOption(
        "platemap", "CSV or xlsx that marks the negative controls.", required=True, metavar="FILE", by_well=True
    )
    models = (
        ModelOption(
            "detector",
            "What finds the nuclei: `nuclei`, `threshold` or a model's folder.",
            default="nuclei",
            words=("nuclei", "threshold"),
        ),
        ModelOption("reference", "Score against the `reference` folder of an earlier run."),
        ModelOption("flat_field", "An image of an evenly fluorescent sample.", metavar="FILE"),
        ModelOption("features", "Score on an autoencoder's codes."),
        ModelOption("classifier", "Add each well's class fractions."),
    )
    analysis_models = ("reference",)

    def read_sheet(self, path: Path | None) -> PlateMap:
        from phenostream.files.sheets.platemap import read_platemap

        if path is None:
            raise InputError("a screen needs a plate map")
        return read_platemap(path)

    def check(self, recipe: Recipe[ScreenSettings], sheet: PlateMap) -> None:
        from phenostream.assays.screen.plan import check

        return check(recipe, sheet)

    def plan(self, found: Inventory, recipe: Recipe[ScreenSettings], sheet: PlateMap, is_whole: bool) -> Inventory:
        from phenostream.assays.screen.plan import plan

        return plan(found, recipe, sheet, is_whole)

    def place(self, source: FieldSource, sheet: PlateMap) -> str:
        from phenostream.assays.screen.plan import place

        return place(source, sheet)

    def route(self) -> tuple[Step[ScreenSettings], ...]:
        from phenostream.assays.screen.route import ROUTE

        return ROUTE

    def tables(self) -> tuple[Schema, ...]:
        from phenostream.assays.screen.tables import TABLES

        return TABLES

    def analyse(self, run: Run[ScreenSettings, PlateMap]) -> Iterator[Part]:
        from phenostream.assays.screen.analysis import analyse

        return analyse(run)

    def page(self, results: Results) -> Page:
        from phenostream.assays.screen.gallery import stored_pictures
        from phenostream.assays.screen.page import screen_page

        return screen_page(results.run, results.tables, stored_pictures(results))

    def live_view(self) -> LiveView[ScreenSettings, PlateMap]:
        from phenostream.assays.screen.live import ScreenView

        return ScreenView()

    def expects_charts(self, arguments: Mapping[str, object]) -> bool:
        return True

    def describe(self, results: Results) -> Iterator[Message]:
        from phenostream.assays.screen.messages import describe

        return describe(results)

    def doubtful_fields(self, results: Results) -> list[str]:
        from phenostream.assays.screen.messages import doubtful_fields

        return doubtful_fields(results)

    def other_files(self, job: Job[ScreenSettings, PlateMap], fields: Collection[str] | None) -> Iterable[str]:
        return ["reference/manifest.json", "reference/scorer.safetensors", *mask_files(fields)]

    def quality(self, results: Results) -> Quality:
        z_primes = tuple(plate["z_prime"] for plate in results.run["plates"] if plate.get("z_prime") is not None)
        controls = results.wells.query("control == 'negative'").dropna(subset="outlier_fraction")
        outliers = float(controls["cells"] @ controls["outlier_fraction"])
        return Quality(z_primes, control_cells=float(controls["cells"].sum()), control_outliers=outliers)
