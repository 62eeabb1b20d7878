"""The files of `identify`."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa

from phenostream.assays import Job, Progress
from phenostream.assays.identify import calls
from phenostream.assays.identify.route import Votes
from phenostream.data.records import Record
from phenostream.files import results
from phenostream.report import static
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import INCONCLUSIVE
from phenostream.stages.novelty import Novelty

MOST_PICTURES = 400
_SCHEMA = {
    **dict.fromkeys(("field", "file", "specimen"), pa.string()),
    "object": pa.int32(),
    **dict.fromkeys(("state", "class"), pa.string()),
    "confidence": pa.float32(),
    **dict.fromkeys(("x0", "y0", "x1", "y1"), pa.int32()),
}


def _specimen(job: Job, record: Record) -> str:
    if job.recipe.settings.specimen == "image":
        return record.source.name
    folder = str(PurePosixPath(record.source.file).parent)
    return job.origin.get("images", folder) if folder == "." else folder


def summarise(
    job: Job, records: list[Record], load: Callable[[str], Votes], folder: Path, novelty: Novelty, progress: Progress
) -> None:
    spec, records = (
        ClassifierSpec.of(job.recipe.models["model"]),
        sorted(records, key=lambda record: record.source.field),
    )
    specimens = defaultdict(list)
    for record in records:
        specimens[_specimen(job, record)].append(record)
    galleries: list[str] = []
    rows, each_shows = [], max(MOST_PICTURES // len(specimens), 1)
    with results.ObjectFile(folder, _SCHEMA) as objects:
        for name, its in specimens.items():
            pictures = {record.source: load(record.key) for record in its if record.key}
            failed = [record.outcome.reason for record in its if not record.key]
            call = calls.Call(INCONCLUSIVE, "", None, 0, "")
            if pictures:
                call = calls.call_specimen(spec, list(pictures.values()))
            if failed:
                unread = f"{len(failed)} of {len(its)} pictures could not be read: {failed[0]}"
                call = replace(call, reason=f"{call.reason}; {unread}" if call.reason else unread)
            rows.append({"specimen": name, **asdict(call), "pictures": len(its)})
            for source, votes in pictures.items():
                states, kinds, confidence = calls.patch_states(spec, votes)
                named = np.array([*spec.classes, None])[kinds]
                numbers = np.arange(1, len(states) + 1)
                objects.add(source.field, source.file, name, numbers, states, named, confidence, *votes.boxes.T)
            if len(galleries) < MOST_PICTURES:
                galleries.append(_gallery(spec, name, call, list(pictures.items())[:each_shows]))
            progress("Calling", len(rows), len(specimens))

    table = pd.DataFrame(rows).astype({"confidence": float})
    fields = results.field_table(records, ("focus", "width", "height", "pixel_size_um"))
    fields["specimen"] = [_specimen(job, record) for record in records]
    counts = Counter(table["call"])
    figures = {"specimens": len(table), "inconclusive": counts[INCONCLUSIVE], "calls": dict(sorted(counts.items()))}
    run = job.run_record(results.field_figures(fields) | figures)
    results.write_tables(folder, {"fields": fields, "calls": table}, run)
    sections = [
        static.section("Calls", static.table(table), static.note(_validated(spec))),
        static.failures(fields),
        static.section("Each patch's vote", static.legend(calls.legend(spec.classes)), *galleries),
    ]
    totals = {
        "Specimens": len(table),
        "Called": len(table) - counts[INCONCLUSIVE],
        "Inconclusive": counts[INCONCLUSIVE],
    }
    static.write_page(folder / "report.html", "identify", job.title, totals, job.notes, sections)


def _gallery(spec: ClassifierSpec, name: str, call: calls.Call, pictures: list) -> str:
    sure = f" ({call.confidence:.1%})" if call.call != INCONCLUSIVE else ""
    drawn = [("", PurePosixPath(source.file).name, calls.draw_votes(spec, votes)) for source, votes in pictures]
    several = any(len(votes.boxes) > 1 for _, votes in pictures)
    return (
        static.heading(f"{name}: {call.call}{sure}")
        + static.note(call.reason)
        + static.gallery(drawn, 560 if several else 130)
    )


def _validated(spec: ClassifierSpec) -> str:
    errors = spec.validation.get("errors")
    return (
        f"When the model was validated, {errors['wrong']} of {errors['calls']} calls were wrong: with 95% "
        "confidence, at "
        f"most {errors['error_rate_at_most']:.1%}. That holds only for specimens of its classes, prepared as "
        "those were."
        if errors
        else ""
    )
