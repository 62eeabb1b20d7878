"""The `dynamics` assay: tracks of unlabelled cells, when they spread, and what that says of the sample."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from phenostream.assays import Assay, Job, Message, ModelOption, Recipe, Run, SheetOption, Step
from phenostream.assays.assay import counted, mask_files
from phenostream.assays.common_options import MODEL_HELP
from phenostream.assays.dynamics.settings import DynamicsSettings

if TYPE_CHECKING:
    from phenostream.data.results import Part, Results
    from phenostream.data.schemas import Schema
    from phenostream.files.discovery import Inventory
    from phenostream.files.sheets.samples import Sheet
    from phenostream.report.page import Page


class Dynamics(Assay[DynamicsSettings, "Sheet"]):
    """Track unlabelled cells, and classify samples by how their cells spread."""

    name = "dynamics"
    settings = DynamicsSettings
    images = "movies"
    images_help = "A movie or a folder of them. A movie is a stack, or a folder of frames."
    models = (
        ModelOption("model", MODEL_HELP, default="label-free"),
        ModelOption("classifier", "The `classifier` folder of an earlier run."),
    )
    sheet = SheetOption("samples", "Each movie's donor and condition, and the control.")
    analysis_models = ("classifier",)

    def read_sheet(self, path: Path | None) -> Sheet:
        from phenostream.files.sheets.samples import read_design

        return read_design(path)

    def check(self, recipe: Recipe[DynamicsSettings], sheet: Sheet) -> None:
        from phenostream.assays.dynamics.plan import check

        return check(recipe, sheet)

    def plan(self, found: Inventory, recipe: Recipe[DynamicsSettings], sheet: Sheet, is_whole: bool) -> Inventory:
        from phenostream.assays.dynamics.plan import plan

        return plan(found, sheet) if is_whole else found

    def settle(self, found: Inventory, recipe: Recipe[DynamicsSettings]) -> DynamicsSettings:
        from phenostream.assays.dynamics.plan import settle

        return settle(found, recipe)

    def route(self) -> tuple[Step[DynamicsSettings], ...]:
        from phenostream.assays.dynamics.route import ROUTE

        return ROUTE

    def tables(self) -> tuple[Schema, ...]:
        from phenostream.assays.dynamics.tables import TABLES

        return TABLES

    def analyse(self, run: Run[DynamicsSettings, Sheet]) -> Iterator[Part]:
        from phenostream.assays.dynamics.analysis import analyse

        return analyse(run)

    def page(self, results: Results) -> Page:
        from phenostream.assays.dynamics.page import dynamics_page

        return dynamics_page(results)

    def other_files(self, job: Job[DynamicsSettings, Sheet], fields: Collection[str] | None) -> Iterable[str]:
        yield from ("ctc/", "napari/", *mask_files(fields))
        if "classifier" not in job.recipe.roles and any(sample.control for sample in job.sheet.values()):
            yield from ("classifier/manifest.json", "classifier/scorer.safetensors")

    def expects_charts(self, arguments: Mapping[str, object]) -> bool:
        return any(arguments.get(name) is not None for name in ("samples", "classifier"))

    def describe(self, results: Results) -> Iterator[Message]:
        summary = results.run["summary"]
        totals = {"movie": summary["movies"], "frame": summary["fields"], "track": summary["tracks"]}
        yield Message(", ".join(counted(count, noun) for noun, count in totals.items()))
        for row in results.movies.head(12).itertuples():
            spreading = f", {row.spreading:.0%} spreading" if row.spreading >= 0 else ""
            call = f"; {row.call}" if row.call else ""
            yield Message(f"  {row.sample}: median speed {row.speed:.3g} µm/min{spreading}{call}")
