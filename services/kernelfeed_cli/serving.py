"""Running a service as this process, until a signal stops it."""

import gc
import importlib
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

SERVICES = ("scraper", "normalizer", "ranker", "notifier", "scheduler", "worker", "api")
_SETTLED_AFTER, _COLLECT_EVERY = 2, 30


def serve(service: str) -> None:
    import uvloop

    from kernelfeed.infra.settings import Settings
    from kernelfeed.infra.telemetry.logs import configure_logs
    from kernelfeed.infra.telemetry.tracing import configure_tracing

    configure_logs(service, Settings.load())
    configure_tracing(service)
    app = importlib.import_module(f"kernelfeed_{service}.app")
    # Now, while nothing waits: walking the libraries' objects takes a tenth of a second.
    _keep_for_good()
    uvloop.run(until_signal(_collecting_garbage(app.run())))


def _keep_for_good() -> None:
    """What starting up made stays. Without it to walk, a later collection is no pause."""
    gc.collect()
    gc.freeze()


async def _collecting_garbage(work: Coroutine[Any, Any, object]) -> None:
    """A quiet service seldom reaches the collector's threshold, and would keep its dead cycles."""
    import asyncio

    async def collect() -> None:
        await asyncio.sleep(_SETTLED_AFTER)
        _keep_for_good()
        while True:
            await asyncio.sleep(_COLLECT_EVERY)
            gc.collect()

    collecting = asyncio.create_task(collect())
    try:
        await work
    finally:
        collecting.cancel()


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
