"""Trace context as a `traceparent` string, which travels with messages and through Postgres."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from kernelfeed.errors import UsageError

_tracer = trace.get_tracer("kernelfeed")
_propagator = TraceContextTextMapPropagator()


def configure_tracing(service: str) -> None:
    """Export spans where the standard `OTEL_*` settings name a collector."""
    name, endpoint = _otlp_setting("ENDPOINT")
    if not endpoint or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return
    if not endpoint.startswith(("http://", "https://")):
        raise UsageError("BAD_SETTING", f"{name}: expected a URL such as http://collector:4318.")
    name, protocol = _otlp_setting("PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        raise UsageError("BAD_SETTING", f"{name}: expected http/protobuf, usually on port 4318.")
    from kernelfeed.infra.telemetry.exporting import start_exporting

    start_exporting(service)


def _otlp_setting(suffix: str) -> tuple[str, str]:
    names = (f"OTEL_EXPORTER_OTLP_TRACES_{suffix}", f"OTEL_EXPORTER_OTLP_{suffix}")
    name = next(filter(os.environ.get, names), names[-1])
    return name, os.environ.get(name, "")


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
        record_exception=False,
        set_status_on_exception=False,
    ) as started:
        try:
            yield started
        except Exception as error:
            # Its text may hold a secret. The log has that, scrubbed, under this trace's id.
            started.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise


def _context(traceparent: str) -> Context:
    return _propagator.extract({"traceparent": traceparent}, Context())
