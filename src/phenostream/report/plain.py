"""The report of an assay that has no page of its own."""

from phenostream.data.results import Results
from phenostream.report.page import Gallery, Page, Picture, Section, Table


def plain_page(results: Results) -> Page:
    """The summary's plain figures, each CSV table, and every preview that has a picture."""
    figures = {
        name.replace("_", " ").capitalize(): value
        for name, value in results.run["summary"].items()
        if isinstance(value, int | float | str)
    }
    tables = [Section(name.capitalize(), [Table(results.tables[name])]) for name in results.run["text_columns"]]
    pictures = [Picture(each.title, each.caption, each.image) for each in results.previews_of() if each.image]
    gallery = Section("Pictures", [Gallery(pictures)] if pictures else [])
    return Page(results.run["assay"], results.title, figures, [*tables, gallery], results.run["notes"])
