"""Sending spans over OTLP, in such a way that a dead collector costs nothing but the spans."""

import atexit
import logging
import os
import threading
from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

log = logging.getLogger(__name__)

_LAST_SPANS_SECONDS = 1


def start_exporting(service: str) -> None:
    named = SERVICE_NAME in OTELResourceDetector().detect().attributes
    resource = Resource.create({} if named else {SERVICE_NAME: f"kernelfeed-{service}"})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(_Exporter()))
    trace.set_tracer_provider(provider)
    if os.environ.get("KERNELFEED_LOG_LEVEL", "").lower() != "debug":
        logging.getLogger("opentelemetry.exporter").setLevel(logging.CRITICAL)
    atexit.register(_send_last_spans, provider)


def _send_last_spans(provider: TracerProvider) -> None:
    """The SDK's own exit handler would wait out every retry to a collector that is gone."""
    sending = threading.Thread(target=provider.shutdown, daemon=True)
    sending.start()
    sending.join(_LAST_SPANS_SECONDS)


class _Exporter(OTLPSpanExporter):
    """Logs one line for an outage, where the SDK logs one for each retry."""

    _failing = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        failing = result is not SpanExportResult.SUCCESS
        if failing and not self._failing:
            log.warning("spans are dropped until the collector takes them")
        self._failing = failing
        return result
