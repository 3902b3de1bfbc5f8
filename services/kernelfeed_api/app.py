import asyncio
import importlib
import pkgutil
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.encryption import Encryption
from kernelfeed.infra.probes import cannot_listen
from kernelfeed.infra.retries import is_outage
from kernelfeed.infra.schema import migrated_database
from kernelfeed.infra.service import repeat
from kernelfeed.infra.telemetry.metrics import configure_metrics
from kernelfeed.models.base import Problem
from kernelfeed_api import monitoring, problems, routes
from kernelfeed_api.access import ReadCounts
from kernelfeed_api.backend import Backend
from kernelfeed_api.settings import ApiSettings
from kernelfeed_api.stalls import Stalls

_GRACE_SECONDS = 5
_WATCH_EVERY = 0.5


def create_app(backend: Backend) -> FastAPI:
    problem_schema = {"schema": Problem.model_json_schema(mode="serialization")}
    any_problem = {"description": "A problem", "content": {problems.MEDIA_TYPE: problem_schema}}
    app = FastAPI(
        title="Kernelfeed",
        version=version("kernelfeed"),
        summary="A live, ranked catalog of GPU-kernel results.",
        # Both viewers load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        responses={"4XX": any_problem, "5XX": any_problem},
        generate_unique_id_function=lambda route: route.name,
        telemetry={
            "logs": False,
            # Its three measurements would be a sixth of a read's cost. `Timing` takes one.
            "metrics": False,
            "operation_spans": False,
            "exclude": lambda scope: scope["path"] in monitoring.UNOBSERVED,
        },
    )
    app.state.backend, app.state.read_counts = backend, ReadCounts()
    problems.answer_with_problems(app)
    app.add_middleware(monitoring.Timing)
    names = [module.name for module in pkgutil.iter_modules(routes.__path__)]
    # Routes are tried in turn, so the most used go first.
    for name in sorted(names, key=lambda name: name != "runs"):
        app.include_router(importlib.import_module(f"{routes.__name__}.{name}").router)
    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Like every service, the api is stopped by cancelling `run`."""
        yield


async def run(settings: ApiSettings | None = None) -> None:
    settings = settings or ApiSettings.load()
    _check_port(settings)
    # A missing key stops it now, and not at someone's first webhook.
    Encryption(settings)
    configure_metrics()
    async with (
        Bus.open(settings) as bus,
        migrated_database(settings, size=settings.api_connections) as database,
    ):
        await _check_redis(bus)
        backend = Backend(settings, database, bus)
        async with monitoring.answering(backend):
            await _serve(backend)


async def _serve(backend: Backend) -> None:
    stalls = Stalls(backend.settings.stall_timeout)
    config = uvicorn.Config(
        create_app(backend),
        host=backend.settings.host,
        port=backend.settings.port,
        http=stalls.protocol(),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve())
    watching = asyncio.create_task(repeat(_WATCH_EVERY, stalls.sweep))
    try:
        await asyncio.shield(serving)
    finally:
        watching.cancel()
        server.handle_exit(signal.SIGTERM, None)
        await serving


def _check_port(settings: ApiSettings) -> None:
    """uvicorn would only log it, and exit from inside its task."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        raise cannot_listen("PORT", settings.host, settings.port, error) from None


async def _check_redis(bus: Bus) -> None:
    """A wrong password stops the api. An outage does not: most reads need only Postgres."""
    try:
        await bus.redis.ping()
    except Exception as error:
        if not is_outage(error):
            raise
