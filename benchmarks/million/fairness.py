"""Single records and rerun requests that arrive while an import fills every queue."""

import asyncio
import itertools
import json
import random
import time
from contextlib import asynccontextmanager, suppress

from redis.asyncio import Redis

from benchmarks.installation import spread
from benchmarks.live import live
from benchmarks.submissions import submission
from tests.support import sol
from tests.support.reruns import HONEST, bundle_json

EVERY, FIRST_NUMBER, AUTHOR = 5, 2_000_000, "latecomer"
_KERNEL = sol.kernel(9000)


@asynccontextmanager
async def probing(system):
    over, records, reruns = asyncio.Event(), [], []

    async def probe():
        chance, redis = random.Random(0), Redis.from_url(system.env["KERNELFEED_REDIS_URL"])
        async with live(system, author=AUTHOR) as feed, redis:
            for number in itertools.count(FIRST_NUMBER):
                with suppress(TimeoutError):
                    await asyncio.wait_for(over.wait(), EVERY)
                    return
                row = submission(number, _KERNEL, chance, username=AUTHOR)
                records.append((await feed.delay(_KERNEL, row))[0])
                reruns.append(await _rerun_delay(system, redis, number))

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(probe())
        yield
        over.set()
    print(f"meanwhile, a single record to its event: {spread(records)}")
    print(f"meanwhile, a rerun request in Redis to its event: {spread(reruns)}")


async def _rerun_delay(system, redis, number):
    request = {"id": str(number), "bundle": bundle_json(f"{HONEST}\n# {number}\n")}
    async with system.http.stream("GET", "/events/stream?type=rerun.queued") as response:
        started = time.perf_counter()
        await redis.xadd("kernelfeed:rerun-requests", {"json": json.dumps(request)})
        line = await anext(line async for line in response.aiter_lines() if line[:5] == "data:")
        seconds = time.perf_counter() - started
    rerun = json.loads(line.removeprefix("data:"))["data"]["rerun"]
    assert rerun["requestId"] == request["id"]
    (await system.http.delete(f"/reruns/{rerun['id']}")).raise_for_status()
    return seconds
