"""The analysis of `identify`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import PurePosixPath

import pandas as pd

from phenostream.assays import Run
from phenostream.assays.identify import tables
from phenostream.assays.identify.calls import Call, call_specimen
from phenostream.assays.identify.pictures import draw_votes
from phenostream.assays.identify.settings import IdentifySettings
from phenostream.data.field_result import FieldResult
from phenostream.data.objects import BOX_COLUMNS
from phenostream.data.records import Record
from phenostream.data.results import Column, Part, Preview, Rows, Summary, Table
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import INCONCLUSIVE

MOST_PICTURES = 400


def analyse(run: Run[IdentifySettings, None]) -> Iterator[Part]:
    """Each specimen's call, and each patch's vote."""
    spec = ClassifierSpec.of(run.recipe.models["model"])
    specimens = defaultdict(list)
    for record in run.records:
        specimens[_specimen(run, record)].append(record)
    pictures_each = max(MOST_PICTURES // len(specimens), 1)
    calls = []
    for number, (name, records) in enumerate(specimens.items(), 1):
        results = {record.source: run.load(record.key) for record in records if record.key}
        call = _call(spec, records, list(results.values()))
        calls.append({"specimen": name, **asdict(call), "pictures": len(records)})
        for source, result in results.items():
            patches = result.objects
            place = {"field": source.field, "file": source.file, "specimen": name}
            columns: dict[str, Column] = {**place, **patches.to_columns(), "confidence": patches.class_confidence}
            columns |= dict(zip(BOX_COLUMNS, patches.boxes.astype(int).T, strict=True))
            yield Rows(tables.OBJECTS, tables.OBJECTS.select(columns))
        for source in list(results)[: pictures_each if number <= MOST_PICTURES else 0]:
            details = {"patches": len(results[source].objects)}
            yield Preview("votes", draw_votes(results[source]), name, PurePosixPath(source.file).name, details)
        run.progress("Calling", number, len(specimens))

    fields = run.field_table(*tables.MEASURES).assign(specimen=[_specimen(run, record) for record in run.records])
    yield Table(tables.FIELDS, fields)
    yield Table(tables.CALLS, pd.DataFrame(calls).astype({"confidence": float}))
    counts = Counter(call["call"] for call in calls)
    figures = {"specimens": len(calls), "inconclusive": counts[INCONCLUSIVE], "calls": dict(sorted(counts.items()))}
    yield Summary(figures, details={"class_names": spec.classes, "validation_errors": spec.validation.get("errors")})


def _specimen(run: Run[IdentifySettings, None], record: Record) -> str:
    if run.settings.specimen == "image":
        return record.source.name
    folder = str(PurePosixPath(record.source.file).parent)
    return run.origin.get("images", folder) if folder == "." else folder


def _call(spec: ClassifierSpec, records: Sequence[Record], results: Sequence[FieldResult]) -> Call:
    call = call_specimen(spec, results) if results else Call(INCONCLUSIVE, "", None, 0, "")
    failures = [record.outcome.reason for record in records if not record.key]
    if not failures:
        return call
    unread = f"{len(failures)} of {len(records)} pictures could not be read: {failures[0]}"
    return replace(call, reason=f"{call.reason}; {unread}" if call.reason else unread)
