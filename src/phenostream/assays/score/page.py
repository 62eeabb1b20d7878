"""The report of `score`."""

from phenostream.assays.score.previews import SHARES
from phenostream.data.results import Results
from phenostream.report.figures import Line, line_chart
from phenostream.report.page import Chart, Gallery, Page, Picture, Section, Table, Text, failures

_HOW_TO_READ = (
    "The effect is the chance that a cell is stranger than a normal one. The KS test takes cells to be independent; "
    "p and q take images or wells as the replicates."
)


def score_page(results: Results) -> Page:
    """The strangest cells, then the samples' comparisons and distributions."""
    summary = results.run["summary"]
    comparisons = results.comparisons.drop(columns=["outlier_low", "outlier_high"])
    sections = [
        _strangest_cells(results),
        Section("Samples", [Table(comparisons), Text(_HOW_TO_READ), _distributions(results)]),
        failures(results.fields),
    ]
    figures = {"Cells": summary["cells"], "Outliers": summary["outliers"], "Cutoff": summary["cutoff"]}
    return Page("score", results.title, figures, sections, results.run["notes"])


def _strangest_cells(results: Results) -> Section:
    outliers = results.previews_of("outlier")
    if not outliers:
        return Section("The strangest cells", [Text("No outliers.")])
    reconstruction = "its reconstruction, " if outliers[0].details["is_reconstructed"] else ""
    key = f"Each cell, turned upright; {reconstruction}its nearest normal cell, and where the first two differ."
    pictures = [Picture(each.title, each.caption, each.image) for each in outliers]
    return Section("The strangest cells", [Text(key), Gallery(pictures, 330)])


def _distributions(results: Results) -> Chart:
    lines = [Line(each.title, each.details["log2_scores"], SHARES) for each in results.previews_of("distribution")]
    (normal,) = results.previews_of("normal distribution")
    lines.append(Line(normal.title, normal.details["log2_scores"], SHARES, colour="#1c2330"))
    return line_chart("scores", "Scores", "log₂ score", "Share of cells below", lines)
