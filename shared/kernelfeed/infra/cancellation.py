"""Making sure that a cancelled task stops."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def heeding_cancellation() -> Iterator[None]:
    """Raise a cancellation that the block swallowed. Put it in any loop that runs until cancelled.

    On Python 3.11, `asyncio.wait_for` drops a cancellation that arrives just as its work ends, and
    redis-py sends every command through it. The loop would go on, and SIGTERM would not stop it.
    """
    task = asyncio.current_task()
    assert task is not None
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError
