"""This process's metrics. Until `configure_metrics`, recording one does nothing."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from opentelemetry import metrics

if TYPE_CHECKING:
    from prometheus_client import Metric

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_meter = metrics.get_meter("kernelfeed")
messages = _meter.create_counter(
    "kernelfeed.messages", description="Messages that were handled, or kept as dead letters."
)
handling = _meter.create_histogram(
    "kernelfeed.handling",
    unit="s",
    description="Time to handle one batch of messages.",
    explicit_bucket_boundaries_advisory=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600),
)
requests = _meter.create_histogram(
    "http.server.request.duration",
    unit="s",
    description="Time to answer one request.",
    explicit_bucket_boundaries_advisory=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)


@cache
def configure_metrics() -> None:
    """Metrics are pulled, so an idle process spends nothing on them."""
    from opentelemetry.exporter.prometheus import PrometheusMetricReader
    from opentelemetry.sdk.metrics import MeterProvider

    reader = PrometheusMetricReader(disable_target_info=True, scope_info_enabled=False)
    metrics.set_meter_provider(MeterProvider([reader], shutdown_on_exit=False))


def exposition(more: Iterable["Metric"] = ()) -> bytes:
    """The process's metrics and `more`, as Prometheus reads them."""
    from prometheus_client import REGISTRY, generate_latest

    class Everything:
        def collect(self) -> Iterable["Metric"]:
            return (*REGISTRY.collect(), *more)

    return generate_latest(Everything())
