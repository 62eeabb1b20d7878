"""OpenTelemetry spans that follow one field. Nothing is loaded or sent unless an endpoint is set."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from phenostream.v1.fields_pb2 import FieldTask

_tracer: Any = None


def start(service: str, closing: ExitStack) -> None:
    global _tracer
    if not os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=Resource.create({"service.name": f"phenostream-{service}"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    closing.callback(provider.shutdown)
    _tracer = provider.get_tracer("phenostream")


@contextmanager
def span(name: str, task: FieldTask) -> Iterator[None]:
    """The first span of a task starts its trace, which the task then carries."""
    if _tracer is None:
        yield
        return
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    propagator, carrier = TraceContextTextMapPropagator(), {"traceparent": task.traceparent}
    about = {"phenostream.run": task.run_id, "phenostream.field": task.source.field, "phenostream.assay": task.assay}
    with _tracer.start_as_current_span(name, propagator.extract(carrier), attributes=about):
        if not task.traceparent:
            propagator.inject(carrier)
            task.traceparent = carrier["traceparent"]
        yield
