import asyncio
import inspect
import time


def pause_after(waited):
    """A long wait looks less often, to leave the cores to what it is waiting for."""
    return min(max(waited / 4, 0.03), 0.25)


async def until(condition, patience=90):
    """Wait until `condition`, plain or async, gives something true, and return that."""
    started = time.monotonic()
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        waited = time.monotonic() - started
        assert waited < patience, f"{condition} did not come true in {patience} s"
        await asyncio.sleep(pause_after(waited))


def wait_for(condition, patience=120):
    """As `until`, for fixtures that outlive one event loop."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < patience, f"{condition} did not come true in {patience} s"
        time.sleep(max(0.05, pause_after(waited)))
    return value
