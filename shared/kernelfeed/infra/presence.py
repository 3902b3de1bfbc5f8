"""Which services are alive, so that a queue that stands still can say who is missing."""

from kernelfeed.infra.bus import Bus

PIPELINE = ("scraper", "normalizer", "ranker", "notifier", "scheduler")
RENEW_EVERY = 3
_LAPSES_AFTER = RENEW_EVERY * 4


def _key(service: str) -> str:
    return f"kernelfeed:alive:{service}"


async def arrive(bus: Bus, service: str, instance: str) -> None:
    now, _ = await bus.redis.time()
    async with bus.redis.pipeline(transaction=False) as commands:
        commands.zadd(_key(service), {instance: now})
        commands.zremrangebyscore(_key(service), "-inf", now - _LAPSES_AFTER)
        await commands.expire(_key(service), _LAPSES_AFTER).execute()


async def depart(bus: Bus, service: str, instance: str) -> None:
    await bus.redis.zrem(_key(service), instance)


async def copies(bus: Bus, services: tuple[str, ...] = PIPELINE) -> dict[str, int]:
    now, _ = await bus.redis.time()
    return {s: await bus.redis.zcount(_key(s), now - _LAPSES_AFTER, "+inf") for s in services}


async def instances(bus: Bus, service: str) -> list[str]:
    """Some may have died in the last few seconds."""
    return [name.decode(errors="replace") for name in await bus.redis.zrange(_key(service), 0, -1)]
