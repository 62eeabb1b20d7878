"""The report of `identify`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from phenostream.assays.identify.analysis import MOST_PICTURES
from phenostream.assays.identify.pictures import legend
from phenostream.data.results import Results
from phenostream.report.page import Block, Gallery, Heading, Legend, Page, Picture, Section, Table, Text, failures
from phenostream.stages.classification.verdict import INCONCLUSIVE


def identify_page(results: Results) -> Page:
    """The calls, then each specimen's pictures with their votes."""
    summary = results.run["summary"]
    sections = [
        Section("Calls", [Table(results.calls), Text(_validation(results.run["validation_errors"]))]),
        failures(results.fields),
        Section("Each patch's vote", [Legend(legend(results.run["class_names"])), *_specimens(results)]),
    ]
    figures = {
        "Specimens": summary["specimens"],
        "Called": summary["specimens"] - summary["inconclusive"],
        "Inconclusive": summary["inconclusive"],
    }
    return Page("identify", results.title, figures, sections, results.run["notes"])


def _specimens(results: Results) -> Iterator[Block]:
    previews = defaultdict(list)
    for preview in results.previews_of("votes"):
        previews[preview.title].append(preview)
    for row in results.calls.head(MOST_PICTURES).itertuples():
        confidence = f" ({row.confidence:.1%})" if row.call != INCONCLUSIVE else ""
        yield Heading(f"{row.specimen}: {row.call}{confidence}")
        yield Text(row.reason)
        shown = previews[row.specimen]
        are_micrographs = any(preview.details["patches"] > 1 for preview in shown)
        yield Gallery([Picture("", each.caption, each.image) for each in shown], 560 if are_micrographs else 130)


def _validation(errors: Mapping[str, float] | None) -> str:
    if not errors:
        return ""
    return (
        f"When the model was validated, {errors['wrong']} of {errors['calls']} calls were wrong: with 95% confidence, "
        f"at most {errors['error_rate_at_most']:.1%}. That holds only for specimens of its classes, prepared as those "
        "were."
    )
