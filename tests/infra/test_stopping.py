import asyncio
from contextlib import suppress

import pytest

from kernelfeed.infra.retries import retry_outages
from kernelfeed.infra.service import repeat


@pytest.mark.parametrize(
    "loop", [lambda work: repeat(0, work), lambda work: retry_outages(work, "test")]
)
async def test_a_loop_stops_even_if_its_work_swallows_the_cancellation(loop):
    calls = []

    async def deaf():
        calls.append(asyncio.current_task().cancel())
        if len(calls) > 1:
            raise asyncio.CancelledError
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        raise ConnectionResetError

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(loop(deaf))
    assert len(calls) == 1
