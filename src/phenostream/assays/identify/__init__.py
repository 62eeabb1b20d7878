"""The `identify` assay: one call for each specimen, or the reason why there is none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from phenostream.assays import Assay, Message, ModelOption, Quality, Recipe, Run, Step
from phenostream.assays.assay import counted
from phenostream.assays.common_options import MODEL_HELP
from phenostream.assays.identify.settings import IdentifySettings
from phenostream.data.errors import InputError

if TYPE_CHECKING:
    from phenostream.data.field import Field
    from phenostream.data.results import Part, Results
    from phenostream.data.schemas import Schema
    from phenostream.files.discovery import Inventory
    from phenostream.report.page import Page


class Identify(Assay[IdentifySettings, None]):
    """Call each specimen's class, or say why that is inconclusive."""

    name = "identify"
    settings = IdentifySettings
    models = (ModelOption("model", MODEL_HELP, required=True),)

    def check(self, recipe: Recipe[IdentifySettings], sheet: None) -> None:
        from phenostream.stages.classification.spec import ClassifierSpec

        if recipe.models and ClassifierSpec.of(recipe.models["model"]).features:
            raise InputError("this model classifies measured cells; give it to `screen --classifier`")

    def plan(self, found: Inventory, recipe: Recipe[IdentifySettings], sheet: None, is_whole: bool) -> Inventory:
        """Stops the run if the images are named for other stains. Any other misfit is one specimen's `inconclusive`."""
        from phenostream.assays.fit import check_some_fit

        def admit(field: Field) -> None:
            wanted = recipe.models["model"].manifest["channels"]
            if field.names_differ(wanted):
                raise InputError(field.mismatch(wanted))

        if is_whole and recipe.models:
            check_some_fit(found, recipe.settings.axes, admit, self.patch_sizes(recipe))
        return found

    def patch_sizes(self, recipe: Recipe[IdentifySettings]) -> tuple[int, int]:
        manifest = recipe.models["model"].manifest
        return manifest["patch"], manifest["size"]

    def route(self) -> tuple[Step[IdentifySettings], ...]:
        from phenostream.assays.identify.route import ROUTE

        return ROUTE

    def tables(self) -> tuple[Schema, ...]:
        from phenostream.assays.identify.tables import TABLES

        return TABLES

    def analyse(self, run: Run[IdentifySettings, None]) -> Iterator[Part]:
        from phenostream.assays.identify.analysis import analyse

        return analyse(run)

    def page(self, results: Results) -> Page:
        from phenostream.assays.identify.page import identify_page

        return identify_page(results)

    def describe(self, results: Results) -> Iterator[Message]:
        summary = results.run["summary"]
        yield Message(f"{counted(summary['specimens'], 'specimen')}, {summary['inconclusive']:,} inconclusive")
        for row in results.calls.head(10).itertuples():
            grounds = row.reason or f"{row.confidence:.1%}, from {row.patches} patches"
            yield Message(f"  {row.specimen}: {row.call} ({grounds})")

    def quality(self, results: Results) -> Quality:
        summary = results.run["summary"]
        return Quality(called=summary["specimens"] - summary["inconclusive"], inconclusive=summary["inconclusive"])
