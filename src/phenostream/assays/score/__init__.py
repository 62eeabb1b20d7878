"""The `score` assay: how abnormal each cell is, and each sample against normal cells."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from phenostream.assays import Assay, Message, ModelOption, Recipe, Run, Step
from phenostream.assays.assay import counted
from phenostream.assays.common_options import MODEL_HELP, SAMPLES
from phenostream.assays.score.settings import ScoreSettings

if TYPE_CHECKING:
    from phenostream.data.results import Part, Results
    from phenostream.data.schemas import Schema
    from phenostream.files.discovery import Inventory
    from phenostream.files.sheets.samples import Sheet
    from phenostream.report.page import Page


class Score(Assay[ScoreSettings, "Sheet"]):
    """Score how abnormal each cell is, and compare samples with normal cells."""

    name = "score"
    settings = ScoreSettings
    models = (
        ModelOption("model", MODEL_HELP, required=True),
        ModelOption("detector", "What finds the cells. Without it, each image is one."),
    )
    sheet = SAMPLES
    analysis_models = ("model",)

    def read_sheet(self, path: Path | None) -> Sheet:
        from phenostream.files.sheets.samples import read_design

        return read_design(path)

    def check(self, recipe: Recipe[ScoreSettings], sheet: Sheet) -> None:
        from phenostream.assays.score.plan import check

        return check(recipe)

    def plan(self, found: Inventory, recipe: Recipe[ScoreSettings], sheet: Sheet, is_whole: bool) -> Inventory:
        from phenostream.assays.score.plan import plan

        return plan(found, recipe, sheet, is_whole)

    def route(self) -> tuple[Step[ScoreSettings], ...]:
        from phenostream.assays.score.route import ROUTE

        return ROUTE

    def tables(self) -> tuple[Schema, ...]:
        from phenostream.assays.score.tables import TABLES

        return TABLES

    def analyse(self, run: Run[ScoreSettings, Sheet]) -> Iterator[Part]:
        from phenostream.assays.score.analysis import analyse

        return analyse(run)

    def page(self, results: Results) -> Page:
        from phenostream.assays.score.page import score_page

        return score_page(results)

    def expects_charts(self, arguments: Mapping[str, object]) -> bool:
        return True

    def describe(self, results: Results) -> Iterator[Message]:
        summary = results.run["summary"]
        cells = f"{counted(summary['cells'], 'cell')} in {counted(summary['samples'], 'sample')}"
        yield Message(f"{cells}; {counted(summary['outliers'], 'outlier')}")
        for row in results.comparisons.nlargest(10, "effect").itertuples():
            findings = f"{row.outlier_fraction:.0%} outliers, effect {row.effect:.2f}, p {row.p_value:.1g}"
            yield Message(f"  {row.sample or row.condition}: {findings}")
