import asyncio
import inspect
import time


async def until(condition, patience=90):
    """Wait until `condition`, plain or async, gives something true, and return that."""
    deadline = time.monotonic() + patience
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"{condition} did not come true in {patience} s"
        await asyncio.sleep(0.02)
