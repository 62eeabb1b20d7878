"""The `detect` assay: objects, and their counts and shares by class."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from phenostream.assays import Message, Run
from phenostream.assays.assay import counted
from phenostream.assays.counting import Counting
from phenostream.assays.counting.settings import CountingSettings

if TYPE_CHECKING:
    from phenostream.data.results import Part, Results
    from phenostream.data.schemas import Schema
    from phenostream.files.sheets.samples import Sheet
    from phenostream.report.page import Page


class Detect(Counting[CountingSettings]):
    """Find objects, and count them by class."""

    name = "detect"
    settings = CountingSettings

    def tables(self) -> tuple[Schema, ...]:
        from phenostream.assays.detect.tables import TABLES

        return TABLES

    def analyse(self, run: Run[CountingSettings, Sheet]) -> Iterator[Part]:
        from phenostream.assays.detect.analysis import analyse

        return analyse(run)

    def page(self, results: Results) -> Page:
        from phenostream.assays.detect.page import detect_page

        return detect_page(results)

    def expects_charts(self, arguments: Mapping[str, object]) -> bool:
        """The built-in models have one class, and so no shares."""
        return Path(str(arguments["model"])).is_dir()

    def describe(self, results: Results) -> Iterator[Message]:
        summary = results.run["summary"]
        counts = ", ".join(f"{count:,} {name}" for name, count in summary["classes"].items())
        yield Message(f"{counted(summary['fields'], 'field')}: {counts}")
