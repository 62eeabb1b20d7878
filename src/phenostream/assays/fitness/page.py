"""The report of `fitness`."""

import numpy as np

from phenostream.assays.counting.page import counting_page
from phenostream.data.results import Results
from phenostream.report.figures import intervals
from phenostream.report.page import Page, Section, Table, Text


def fitness_page(results: Results) -> Page:
    """Each population's share with its interval, the flagged pictures, and the images."""
    validated = results.run["validation_objects"]
    method = (
        f"Corrected with the error rates on {validated} validation objects; 95% intervals."
        if validated
        else "Not corrected: the model has no usable error rates at this threshold. 95% intervals."
    )
    populations = results.populations
    estimated = populations.dropna(subset="proportion")
    shares = {row.sample: (row.proportion, row.low, row.high) for row in estimated.itertuples()}
    flagged = results.pictures.query("flag != ''")
    sections = [
        Section(f"Share of {results.run['focal_class']}", [Text(method), intervals("shares", shares)]),
        Section("Populations", [Table(populations.replace("", np.nan).dropna(axis=1, how="all"))]),
        Section("Flagged pictures", [Table(flagged[["field", "total", "flag"]])] if len(flagged) else []),
    ]
    return counting_page(results, sections)
