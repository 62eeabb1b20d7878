"""What the reports of `detect` and `fitness` share."""

from collections.abc import Sequence

from phenostream.data.results import Results
from phenostream.report import overlays
from phenostream.report.page import Gallery, Legend, Page, Picture, Section, failures


def class_colours(results: Results) -> dict[str, str]:
    """As the objects are outlined."""
    classes = results.run["class_names"]
    return dict(zip(classes, overlays.colours(len(classes)), strict=True))


def counting_page(results: Results, sections: Sequence[Section]) -> Page:
    """These sections, then the fields that failed and the outlined images."""
    summary = results.run["summary"]
    pictures = [Picture(each.title, each.caption, each.image) for each in results.previews_of("field")]
    measured = summary["fields"] - summary["failed_fields"]
    title = "Images" if len(pictures) == measured else f"{len(pictures)} of {measured:,} images"
    images = Section(title, [Legend(class_colours(results)), Gallery(pictures)])
    figures = {"Images": summary["fields"], "Objects": summary["objects"], "Failed": summary["failed_fields"]}
    sections = [*sections, failures(results.fields), images]
    return Page(results.run["assay"], results.title, figures, sections, results.run["notes"])
