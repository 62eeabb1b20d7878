"""Metrics of what the assays find."""

import json
from pathlib import Path

from phenostream.assays import ASSAYS
from phenostream.files.results import read_results
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform import observability


def start_counters() -> None:
    observability.start_at_zero(observability.FIELDS, ASSAYS, ("ok", "empty", "failed"))
    observability.start_at_zero(observability.OBJECTS, ASSAYS)
    observability.start_at_zero(observability.FOCUS, ("screen", "identify"))
    observability.start_at_zero(observability.PLATES, ("good", "poor"))
    observability.start_at_zero(observability.CONTROL_CELLS, ("outlier", "normal"))
    observability.start_at_zero(observability.CALLS, ["run"], ("called", "inconclusive"))


def observe_field(task: FieldTask) -> None:
    observability.FIELDS.labels(task.assay, task.outcome.status).inc()
    if task.outcome.status != "failed":
        observability.OBJECTS.labels(task.assay).observe(task.outcome.objects)
    if (focus := json.loads(task.outcome.details or "{}").get("focus")) is not None:
        observability.FOCUS.labels(task.assay).observe(focus)


def observe_run(folder: Path) -> None:
    results = read_results(folder)
    summary = results.run["summary"]
    if results.run["assay"] == "identify":
        observability.CALLS.labels("run", "inconclusive").inc(summary["inconclusive"])
        observability.CALLS.labels("run", "called").inc(summary["specimens"] - summary["inconclusive"])
    if results.run["assay"] == "screen":
        for z_prime in (plate["z_prime"] for plate in results.run["plates"] if plate.get("z_prime") is not None):
            observability.Z_PRIME.labels("screen").set(z_prime)
            observability.PLATES.labels("good" if z_prime >= 0.5 else "poor").inc()
        controls = results.wells.query("control == 'negative'").dropna(subset="outlier_fraction")
        outliers = float(controls["cells"] @ controls["outlier_fraction"])
        observability.CONTROL_CELLS.labels("outlier").inc(outliers)
        observability.CONTROL_CELLS.labels("normal").inc(max(controls["cells"].sum() - outliers, 0))
