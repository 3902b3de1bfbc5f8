"""Running a service as this process, until a signal stops it."""

import importlib
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

SERVICES = ("scraper", "normalizer", "ranker", "notifier", "scheduler", "worker", "api")


def serve(service: str) -> None:
    import gc

    import uvloop

    from kernelfeed.settings import Settings
    from kernelfeed.telemetry.logs import configure_logs
    from kernelfeed.telemetry.tracing import configure_tracing

    configure_logs(service, Settings.load())
    configure_tracing(service)
    app = importlib.import_module(f"kernelfeed_{service}.app")
    # What is loaded by now stays for good, so the collector can leave it alone.
    gc.freeze()
    uvloop.run(until_signal(app.run()))


async def until_signal(work: Coroutine[Any, Any, object]) -> None:
    """The first SIGTERM or SIGINT cancels `work`. Later ones let it finish cleaning up."""
    import asyncio

    task = asyncio.create_task(work)
    signalled = asyncio.Event()

    def stop() -> None:
        if not signalled.is_set():
            signalled.set()
            task.cancel()

    for stopping in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stopping, stop)
    with suppress(asyncio.CancelledError):
        await task
