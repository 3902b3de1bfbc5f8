"""The faults. Each one ends by itself, and most overlap with the next."""

import asyncio
import signal
import threading
from collections import deque
from contextlib import suppress

import psutil
from redis.exceptions import RedisError

from kernelfeed.infra.retries import retry_outages
from kernelfeed_cli.serving import SERVICES
from tests.support.leaderboard import Reply
from tests.support.receiver import HANG, HANG_UP

WEIGHTS = {
    "kill": 20,
    "terminate": 8,
    "freeze": 12,
    "restart_postgres": 4,
    "restart_redis": 4,
    "flush_redis": 3,
    "fill_redis": 4,
    "cut_connections": 10,
    "stall_connections": 8,
    "repeat_messages": 10,
    "upset_source": 10,
    "upset_receiver": 6,
    "cut_power": 1,
}
_MIRROR_PATHS = (
    *("/leaderboard-summaries", "/leaderboard/", ".parquet", "/filter"),
    *("/api/datasets/", "/definitions/", "/solutions/", "/traces/"),
    *("/commits", ".csv", "/results/timing/"),
)
_REPEATED_STREAMS = ("kernelfeed:raw", "kernelfeed:results")


class Faults:
    """Each takes its own `chance`, so that a seed gives the same faults whatever the timing."""

    def __init__(self, deployment, redis, leaderboard, mirror, receiver):
        self._deployment, self._redis = deployment, redis
        self._leaderboard, self._mirror, self._receiver = leaderboard, mirror, receiver
        self._overheard = deque(maxlen=300)

    async def overhear(self):
        """Keep copies of recent messages, for `repeat_messages`."""
        while True:
            with suppress(RedisError, OSError):
                newest = dict.fromkeys(_REPEATED_STREAMS, "$")
                for stream, entries in await self._redis.xread(newest, block=1000):
                    self._overheard.extend((stream, fields) for _, fields in entries)
            await asyncio.sleep(0.05)

    async def kill(self, chance):
        self._signal_a_service(chance, signal.SIGKILL)

    async def terminate(self, chance):
        self._signal_a_service(chance, signal.SIGTERM)

    async def freeze(self, chance):
        frozen = self._signal_a_service(chance, signal.SIGSTOP)
        try:
            # The longest outlasts a lease, and a transaction's idle timeout.
            await asyncio.sleep(chance.choice([0.5, 2, 2, 6, 15, 35]))
        finally:
            _send(frozen, signal.SIGCONT)

    async def restart_postgres(self, chance):
        stopping = chance.choice([signal.SIGINT, signal.SIGQUIT, signal.SIGKILL])
        _send(self._deployment.server("postgres"), stopping)

    async def restart_redis(self, chance):
        _send(self._deployment.server("redis"), chance.choice([signal.SIGTERM, signal.SIGKILL]))

    async def flush_redis(self, _):
        await retry_outages(self._redis.flushall, "flush")

    async def fill_redis(self, chance):
        try:
            await retry_outages(lambda: self._redis.config_set("maxmemory", 1), "fill")
            await asyncio.sleep(chance.uniform(0.5, 5))
        finally:
            await retry_outages(lambda: self._redis.config_set("maxmemory", 0), "empty")

    async def cut_connections(self, chance):
        chance.choice(list(self._deployment.proxies.values())).cut()

    async def stall_connections(self, chance):
        proxy = chance.choice(list(self._deployment.proxies.values()))
        proxy.flowing.clear()
        try:
            await asyncio.sleep(chance.choice([1, 3, 8, 20]))
        finally:
            proxy.flowing.set()

    async def repeat_messages(self, chance):
        with suppress(RedisError, OSError):
            for stream, fields in chance.sample(self._overheard, min(20, len(self._overheard))):
                await self._redis.xadd(stream, fields)

    async def upset_source(self, chance):
        hanging = threading.Event()
        reply = chance.choice(
            [
                Reply(status=503),
                Reply(status=429, headers={"Retry-After": 1}),
                Reply(b"<html>Bad gateway</html>"),
                Reply(b'{"data": {"submissions": [{"id": 1}], "total": 1}}', cut_off=True),
                Reply.of({"submissions": [], "total": 0}),
                Reply.of({"rows": []}),
                Reply(status=500, after=hanging),
            ]
        )
        self._leaderboard.override(chance.choice(["/submissions", "/kernels"]), reply, times=3)
        for path in chance.sample(_MIRROR_PATHS, 3):
            self._mirror.override(path, reply, times=chance.choice([1, 5]))
        try:
            await asyncio.sleep(4)
        finally:
            hanging.set()

    async def upset_receiver(self, chance):
        answer = chance.choice([500, 302, (429, {"Retry-After": "1"}), HANG, HANG_UP])
        self._receiver.answer("hook", *[answer] * chance.randint(1, 4), 204)

    async def cut_power(self, _):
        await self._deployment.cut_power()

    def _signal_a_service(self, chance, number):
        copies, which = self._deployment.copies_of(chance.choice(SERVICES)), chance.random()
        victims = copies if which < 0.2 else copies[:1] if which < 0.6 else copies[-1:]
        _send(victims, number)
        return victims


def _send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
