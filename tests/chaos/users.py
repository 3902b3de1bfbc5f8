"""People who carry on through the faults: subscribers, and those who ask for reruns."""

import asyncio
import json
from contextlib import suppress

import httpx
from redis.exceptions import RedisError, ResponseError

from kernelfeed import AsyncClient
from tests.support.reruns import HONEST, WRONG, bundle_json


def mark_of(event):
    return int(event["sequence"]), event["id"]


async def follow_with_client(url, received):
    async with AsyncClient(url) as client:
        async for event in client.events(after=0):
            received.append((int(event.sequence), str(event.id)))


async def follow_with_group(redis, received):
    """A consumer group, which is made again when a flush has taken it."""
    stream, position = "kernelfeed:events", "0"
    while True:
        try:
            ((_, entries),) = await redis.xreadgroup(
                "chaos", "reader", {stream: position}, count=2000, block=1000
            ) or [(None, [])]
            received += [mark_of(json.loads(fields[b"json"])) for _, fields in entries if fields]
            if entries:
                await redis.xack(stream, "chaos", *(entry_id for entry_id, _ in entries))
            else:
                position = ">"
        except (RedisError, OSError) as error:
            # Whatever was delivered while the connection broke is still pending.
            position = "0"
            if isinstance(error, ResponseError) and "NOGROUP" in str(error):
                with suppress(RedisError, OSError):
                    await redis.xgroup_create(stream, "chaos", "0", mkstream=True)
            await asyncio.sleep(0.2)


async def ask_for_rerun(apis, chance, number, headers=None):
    """Try either api until one accepts, as an idempotency key allows. Gives the rerun's id."""
    source = f"{WRONG if chance.random() < 0.2 else HONEST}  # kernel {number}"
    headers = {"Idempotency-Key": f"{number}", **(headers or {})}
    request = {"json": {"bundle": bundle_json(source)}, "headers": headers}
    while True:
        with suppress(httpx.TransportError):
            response = await chance.choice(apis).post("/reruns", **request)
            if response.status_code == 202:
                return response.json()["id"]
            assert response.status_code == 503, response.text
        await asyncio.sleep(0.5)
