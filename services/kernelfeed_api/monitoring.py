"""What the api tells those who watch it, on its public port and on its probe port alike."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from http import HTTPStatus
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kernelfeed.infra import probes
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.infra.telemetry.metrics import exposition, requests
from kernelfeed.models.reruns import Verdict
from kernelfeed.models.status import Status
from kernelfeed_api.backend import Backend
from kernelfeed_api.status import status

SQL = load_queries(__file__)
_PATIENCE = 3
UNOBSERVED = ("/healthz", "/readyz", "/metrics")

PINGS: dict[str, Callable[[Backend], Awaitable[object]]] = {
    "Postgres": lambda backend: asyncio.wait_for(
        backend.database.pool.fetchval("SELECT 1"), _PATIENCE
    ),
    "Redis": lambda backend: asyncio.wait_for(backend.bus.redis.ping(), _PATIENCE),
}


class Timing:
    """Records how long each request took, by route and status."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in UNOBSERVED:
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, watch)
        finally:
            route = scope["route"].path if "route" in scope else ""
            labels: dict[str, str | int] = {
                "http.route": route,
                "http.response.status_code": status,
            }
            requests.record(time.perf_counter() - started, labels)


async def read(database: Executor, bus: Bus) -> list[Metric]:
    now = await status(database, bus)
    reruns, webhooks = await _reruns(database), await _webhooks(database)
    return [*_catalog(now), *_queues(now), *_sources(now), *reruns, *webhooks]


def gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"kernelfeed_{name}", meaning, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family


def _catalog(now: Status) -> list[Metric]:
    counts, workers = now.counts, Counter(worker.hardware for worker in now.workers)
    return [
        CounterMetricFamily("kernelfeed_runs", "Runs in the catalog.", counts.runs),
        CounterMetricFamily("kernelfeed_events", "Events announced.", counts.events),
        GaugeMetricFamily("kernelfeed_dead_letters", "Those not replayed.", counts.dead_letters),
        GaugeMetricFamily(
            "kernelfeed_awaiting_review", "Runs that wait for a maintainer.", counts.awaiting_review
        ),
        gauge("service_copies", "Copies that are alive.", "name", now.services),
        gauge("workers", "Workers that are alive.", "hardware", workers),
    ]


def _queues(now: Status) -> list[Metric]:
    lags = {queue.name: queue.lag for queue in now.queues}
    ages = {queue.name: queue.oldest_seconds or 0 for queue in now.queues}
    return [
        gauge("queue_lag", "Items that wait or are being worked on.", "queue", lags),
        gauge("queue_oldest_seconds", "The age of the oldest of them.", "queue", ages),
    ]


def _sources(now: Status) -> list[Metric]:
    failing = {source.name: source.failing for source in now.sources}
    read_at = {s.name: s.last_success_at.timestamp() for s in now.sources if s.last_success_at}
    return [
        gauge("source_failing", "The source cannot be read, or believed.", "source", failing),
        gauge("source_last_success_timestamp_seconds", "Its last whole scrape.", "source", read_at),
    ]


async def _reruns(database: Executor) -> list[Metric]:
    counts, ages = (dict.fromkeys(("queued", "running"), 0.0) for _ in range(2))
    for row in await database.fetch(SQL["reruns_in_flight"]):
        counts[row["state"]], ages[row["state"]] = row["count"], row["age"]
    # Each starts at zero, or Prometheus would miss its first increase.
    outcomes = dict.fromkeys((*get_args(Verdict), "cancelled", "failed"), 0)
    outcomes |= {row["outcome"]: row["count"] for row in await database.fetch(SQL["reruns_ended"])}
    ended = CounterMetricFamily(
        "kernelfeed_reruns_ended", "By verdict or state.", labels=["outcome"]
    )
    for outcome, count in outcomes.items():
        ended.add_metric([outcome], count)
    return [
        gauge("reruns", "Reruns in flight.", "state", counts),
        gauge("reruns_oldest_seconds", "Since the oldest was requested.", "state", ages),
        ended,
    ]


async def _webhooks(database: Executor) -> list[Metric]:
    (row,) = await database.fetch(SQL["webhooks"])
    states = {state: row[state] for state in ("active", "failing", "disabled")}
    ended = {"delivered": 0, "failed": 0}
    ended |= {r["state"]: r["count"] for r in await database.fetch(SQL["deliveries_ended"])}
    return [
        gauge("subscriptions", "Webhooks.", "state", states),
        gauge(
            "deliveries_last_minute", "Deliveries that ended in the last minute.", "state", ended
        ),
        GaugeMetricFamily("kernelfeed_deliveries_pending", "To be tried again.", row["pending"]),
        GaugeMetricFamily("kernelfeed_webhook_lag", "Of the slowest active one.", row["lag"]),
    ]


async def metrics(backend: Backend) -> bytes:
    """During an outage this still answers, and says which server is out."""
    out = await _servers_out(backend)
    up = {server.lower(): server not in out for server in PINGS}
    system = [] if out else await read(backend.database.pool, backend.bus)
    return exposition([gauge("server_up", "The server answers.", "server", up), *system])


def answering(backend: Backend) -> AbstractAsyncContextManager[None]:
    async def alive() -> probes.Answer:
        return probes.verdict([])

    async def ready() -> probes.Answer:
        return probes.verdict([f"{name} does not answer." for name in await _servers_out(backend)])

    async def measured() -> probes.Answer:
        return HTTPStatus.OK, await metrics(backend)

    return probes.answering(backend.settings, alive=alive, ready=ready, metrics=measured)


async def _servers_out(backend: Backend) -> list[str]:
    answers = await asyncio.gather(*(p(backend) for p in PINGS.values()), return_exceptions=True)
    return [
        name for name, answer in zip(PINGS, answers, strict=True) if isinstance(answer, Exception)
    ]
