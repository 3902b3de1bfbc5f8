"""What the api tells those who watch it, on its public port and on its probe port alike."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from http import HTTPStatus

from kernelfeed.infra import probes
from kernelfeed.infra.telemetry.metrics import exposition
from kernelfeed_api import gauges
from kernelfeed_api.backend import Backend

_PATIENCE = 3

PINGS: dict[str, Callable[[Backend], Awaitable[object]]] = {
    "Postgres": lambda backend: asyncio.wait_for(
        backend.database.pool.fetchval("SELECT 1"), _PATIENCE
    ),
    "Redis": lambda backend: asyncio.wait_for(backend.bus.redis.ping(), _PATIENCE),
}


async def metrics(backend: Backend) -> bytes:
    """During an outage this still answers, and says which server is out."""
    out = await _servers_out(backend)
    up = {server.lower(): server not in out for server in PINGS}
    system = [] if out else await gauges.read(backend.database.pool, backend.bus)
    return exposition([gauges.gauge("server_up", "The server answers.", "server", up), *system])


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
