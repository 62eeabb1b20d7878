"""The report of `detect`."""

import pandas as pd

from phenostream.assays.counting.page import class_colours, counting_page
from phenostream.data.results import Results
from phenostream.report.figures import stacked_bars
from phenostream.report.page import Page, Section, Table


def detect_page(results: Results) -> Page:
    """Totals by class, the comparisons, each sample's shares, and the images."""
    comparisons = results.comparisons
    cells = results.shares.query("role == 'cell'")
    by_sample = {
        str(sample): dict(zip(rows["class"], rows["count"], strict=True))
        for sample, rows in cells.groupby("sample", sort=False)
    }
    colours = {name: colour for name, colour in class_colours(results).items() if name in set(cells["class"])}
    sections = [
        Section("Classes", [Table(_totals(results.shares))]),
        Section("Conditions, with replicates as the units", [Table(comparisons)] if len(comparisons) else []),
        # With one class of cell, every bar would be the same.
        Section("Samples", [stacked_bars("shares", by_sample, colours)] if len(colours) > 1 else []),
        Section("Samples", [Table(cells[["sample", "fields", "count"]])] if len(colours) == 1 else []),
    ]
    return counting_page(results, sections)


def _totals(shares: pd.DataFrame) -> pd.DataFrame:
    totals = shares.groupby(["class", "role"], sort=False, as_index=False)[["count"]].sum()
    cells = totals["count"].where(totals["role"] == "cell")
    return totals.assign(share=cells / cells.sum())
