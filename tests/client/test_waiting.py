import asyncio

import pytest

from kernelfeed import AsyncClient, Client
from kernelfeed.errors import KernelfeedError
from tests.support.kernels import bundle_of
from tests.support.reruns import HONEST, bundle_json


def key_of(reruns):
    return reruns.headers["Authorization"].removeprefix("Bearer ")


async def test_wait_gives_the_verdict_of_a_real_rerun(reruns, worker):
    states = []
    with Client(api_key=key_of(reruns)) as client:
        queued = await asyncio.to_thread(client.rerun, bundle=bundle_of(HONEST))
        ended = await asyncio.to_thread(
            queued.wait, on_progress=lambda now: states.append(now.state)
        )
    assert (ended.id, ended.verdict, states[-1]) == (queued.id, "measured", "finished")
    await reruns.system.idle()
    async with AsyncClient() as client:
        told = [e.rerun async for e in client.events(follow=False, type="rerun.*", author="tests")]
    assert [each.state for each in told] == ["queued", "running", "finished"]


async def test_wait_times_out_and_outlasts_the_api(reruns):
    async with AsyncClient(api_key=key_of(reruns)) as client:
        queued = await client.rerun(bundle=bundle_json(), hardware="B200")
        with pytest.raises(TimeoutError):
            await queued.wait(timeout=0)
        await reruns.system.stop("api")
        waiting = asyncio.create_task(queued.wait())
        await reruns.system.start("api")
        await client.cancel_rerun(queued.id)
        assert (await waiting).state == "cancelled"
        assert [each.id async for each in client.reruns("cancelled")] == [queued.id]
        with pytest.raises(KernelfeedError, match="priority"):
            await client.rerun("abcd", priority=1000)
        with pytest.raises(KernelfeedError, match="abcd"):
            await client.rerun("abcd")
