import asyncio
import importlib
import pkgutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from kernelfeed.bus import Bus
from kernelfeed.models.base import Problem
from kernelfeed.store.schema import migrated_database
from kernelfeed_api import problems, routes
from kernelfeed_api.backend import Backend
from kernelfeed_api.settings import ApiSettings

_GRACE_SECONDS = 5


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
    )
    app.state.backend = backend
    problems.answer_with_problems(app)
    for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
        app.include_router(importlib.import_module(module.name).router)
    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Like every service, the api is stopped by cancelling `run`."""
        yield


async def run(settings: ApiSettings | None = None) -> None:
    settings = settings or ApiSettings.load()
    async with (
        Bus.open(settings) as bus,
        migrated_database(settings, size=settings.api_connections) as database,
    ):
        config = uvicorn.Config(
            create_app(Backend(settings, database, bus)),
            host=settings.host,
            port=settings.port,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve())
        try:
            await asyncio.shield(serving)
        finally:
            server.handle_exit(signal.SIGTERM, None)
            await serving
