"""A service's own port, for health checks and Prometheus.

It answers from the event loop, so a loop that is stuck fails every check.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus

from kernelfeed.errors import UsageError
from kernelfeed.infra.settings import PREFIX, Settings
from kernelfeed.infra.telemetry.metrics import MEDIA_TYPE, configure_metrics

Answer = tuple[HTTPStatus, bytes]
Probe = Callable[[], Awaitable[Answer]]

_PATIENCE = 10
_LONGEST_REQUEST = 8192


def verdict(troubles: list[str]) -> Answer:
    status = HTTPStatus.SERVICE_UNAVAILABLE if troubles else HTTPStatus.OK
    return status, "".join(f"{line}\n" for line in troubles or ["ok"]).encode()


@asynccontextmanager
async def answering(
    settings: Settings, *, alive: Probe, ready: Probe, metrics: Probe
) -> AsyncIterator[None]:
    """Serve the three, if a port is set for them."""
    if settings.probe_port is None:
        yield
        return
    configure_metrics()
    probes = {b"/healthz": alive, b"/readyz": ready, b"/metrics": metrics}
    try:
        server = await asyncio.start_server(
            partial(_answer, probes), settings.host, settings.probe_port, limit=_LONGEST_REQUEST
        )
    except OSError as error:
        raise cannot_listen("PROBE_PORT", settings.host, settings.probe_port, error) from None
    try:
        yield
    finally:
        server.close()


def cannot_listen(setting: str, host: str, port: int, error: OSError) -> UsageError:
    return UsageError(
        "BAD_SETTING",
        f"Port {port} of {host} cannot be used ({error.strerror}). "
        f"Check {PREFIX}{setting} and {PREFIX}HOST.",
    )


async def _answer(
    probes: Mapping[bytes, Probe], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            async with asyncio.timeout(_PATIENCE):
                request = await reader.readuntil(b"\r\n\r\n")
                probe = probes.get(request.removeprefix(b"GET ").partition(b" ")[0])
                status, body = await probe() if probe else (HTTPStatus.NOT_FOUND, b"")
                head = (
                    f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {MEDIA_TYPE}\r\n"
                    f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
                )
                writer.write(head.encode() + body)
                await writer.drain()
    finally:
        writer.close()
