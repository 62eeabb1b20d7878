"""The `fitness` assay: the share of a focal class among competing animals (Palka et al. 2020)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from phenostream.assays import Message, Recipe, Run
from phenostream.assays.assay import counted
from phenostream.assays.counting import Counting
from phenostream.assays.fitness.settings import FitnessSettings

if TYPE_CHECKING:
    from phenostream.data.results import Part, Results
    from phenostream.data.schemas import Schema
    from phenostream.files.sheets.samples import Sheet
    from phenostream.report.page import Page


class Fitness(Counting[FitnessSettings]):
    """Estimate one class's share of each population, and its relative fitness."""

    name = "fitness"
    settings = FitnessSettings

    def check(self, recipe: Recipe[FitnessSettings], sheet: Sheet) -> None:
        from phenostream.assays.fitness.focal import focal_class
        from phenostream.stages.detection.spec import DetectorSpec

        if recipe.models:
            focal_class(DetectorSpec.of(recipe.models["model"]), recipe.settings.focal)

    def tables(self) -> tuple[Schema, ...]:
        from phenostream.assays.fitness.tables import TABLES

        return TABLES

    def analyse(self, run: Run[FitnessSettings, Sheet]) -> Iterator[Part]:
        from phenostream.assays.fitness.analysis import analyse

        return analyse(run)

    def page(self, results: Results) -> Page:
        from phenostream.assays.fitness.page import fitness_page

        return fitness_page(results)

    def expects_charts(self, arguments: Mapping[str, object]) -> bool:
        return True

    def describe(self, results: Results) -> Iterator[Message]:
        summary = results.run["summary"]
        pictures = f"{counted(summary['fields'], 'picture')}, {summary['flagged_pictures']:,} flagged"
        yield Message(f"{pictures}; {counted(summary['populations'], 'population')}")
        for row in results.populations.dropna(subset="proportion").head(10).itertuples():
            estimate = f"{row.proportion:.2f} ({row.low:.2f} to {row.high:.2f})"
            yield Message(f"  {row.sample}: {estimate}, from {row.focal} of {row.total}")
