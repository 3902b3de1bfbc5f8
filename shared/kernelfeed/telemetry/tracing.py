"""Trace context as a `traceparent` string, which travels with messages and through Postgres."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_tracer = trace.get_tracer("kernelfeed")
_propagator = TraceContextTextMapPropagator()


def configure_tracing(service: str) -> None:
    """Export spans where the standard `OTEL_*` settings name a collector."""
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    if not any(os.environ.get(name) for name in endpoints):
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME") or f"kernelfeed-{service}"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def current_traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier.get("traceparent")


@contextmanager
def span(
    name: str, after: Iterable[str | None] = (), **attributes: str | int | float
) -> Iterator[trace.Span]:
    """A span that continues the first of the traces in `after`, and links to the others."""
    causes = [_context(parent) for parent in dict.fromkeys(after) if parent]
    links = [trace.Link(trace.get_current_span(cause).get_span_context()) for cause in causes[1:]]
    with _tracer.start_as_current_span(
        name,
        context=causes[0] if causes else None,
        links=links,
        attributes={f"kernelfeed.{key}": value for key, value in attributes.items()},
    ) as started:
        yield started


def _context(traceparent: str) -> Context:
    return _propagator.extract({"traceparent": traceparent}, Context())
