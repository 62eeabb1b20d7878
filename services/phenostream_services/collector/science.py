"""Metrics of what the assays find."""

import json

from phenostream.assays import assay_names, find_assay
from phenostream.data.results import Results
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform import observability


def start_counters() -> None:
    observability.start_at_zero(observability.FIELDS, assay_names(), ("ok", "empty", "failed"))
    observability.start_at_zero(observability.OBJECTS, assay_names())
    observability.start_at_zero(observability.FOCUS, assay_names())
    observability.start_at_zero(observability.PLATES, ("good", "poor"))
    observability.start_at_zero(observability.CONTROL_CELLS, ("outlier", "normal"))
    observability.start_at_zero(observability.CALLS, ["run"], ("called", "inconclusive"))


def observe_field(task: FieldTask) -> None:
    observability.FIELDS.labels(task.assay, task.outcome.status).inc()
    if task.outcome.status != "failed":
        observability.OBJECTS.labels(task.assay).observe(task.outcome.objects)
    if (focus := json.loads(task.outcome.details or "{}").get("focus")) is not None:
        observability.FOCUS.labels(task.assay).observe(focus)


def observe_run(results: Results) -> None:
    assay = find_assay(results.run["assay"])
    quality = assay.quality(results)
    observability.CALLS.labels("run", "inconclusive").inc(quality.inconclusive)
    observability.CALLS.labels("run", "called").inc(quality.called)
    for z_prime in quality.z_primes:
        observability.Z_PRIME.labels(assay.name).set(z_prime)
        observability.PLATES.labels("good" if z_prime >= 0.5 else "poor").inc()
    observability.CONTROL_CELLS.labels("outlier").inc(quality.control_outliers)
    observability.CONTROL_CELLS.labels("normal").inc(max(quality.control_cells - quality.control_outliers, 0))
