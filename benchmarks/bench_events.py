"""1,000 open streams and 100 endpoints, 10 of which hang, follow 20 events a second.

Events enter as the ranker's do. Subscribers are bare protocols, so that they leave the
cores to the services. Delay is from just before a draft's commit until a subscriber has the event.
"""

import asyncio
import re
import resource
import statistics
import time
from urllib.parse import urlsplit

from benchmarks.installation import installation
from kernelfeed.events.pending import add_pending
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database
from kernelfeed.infra.settings import Settings
from kernelfeed.infra.streams import EVENTS_PENDING
from tests.support.events import published
from tests.support.waiting import until

STREAMS, ENDPOINTS, HANGING, RATE, SECONDS = 1000, 100, 10, 20, 30
EVENTS = RATE * SECONDS
_SEQUENCE = re.compile(rb'"sequence":"(\d{20})"')


class Subscriber(asyncio.Protocol):
    """Notes when each event arrives, on a stream or as a request."""

    def __init__(self, arrivals, reply=None):
        self.arrivals, self.reply, self.unread, self.heard = arrivals, reply, b"", False

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.heard, data, end = True, self.unread + data, 0
        for match in _SEQUENCE.finditer(data):
            self.arrivals.append((int(match[1]), time.perf_counter()))
            end = match.end()
            if self.reply:
                self.transport.write(self.reply)
        self.unread = data[end:][-40:]


async def open_stream(url):
    arrivals, address = [], urlsplit(url)
    transport, reader = await asyncio.get_running_loop().create_connection(
        lambda: Subscriber(arrivals), address.hostname, address.port
    )
    transport.write(b"GET /api/v1/events/stream?gpu=B200 HTTP/1.1\r\nHost: kernelfeed\r\n\r\n")
    return reader


async def open_endpoint(system, *, hangs):
    arrivals, reply = [], None if hangs else b"HTTP/1.1 204 No Content\r\n\r\n"
    server = await asyncio.get_running_loop().create_server(
        lambda: Subscriber(arrivals, reply), "127.0.0.1", 0
    )
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    (await system.http.post("/subscriptions", json={"url": url})).raise_for_status()
    return arrivals


async def produce(system):
    """When each event was sent, by its sequence number."""
    settings = Settings(
        database_url=system.env["KERNELFEED_DATABASE_URL"],
        redis_url=system.env["KERNELFEED_REDIS_URL"],
    )
    sent, started = {}, time.perf_counter()
    async with Database.open(settings) as database, Bus.open(settings) as bus:
        for sequence in range(1, EVENTS + 1):
            await asyncio.sleep(started + sequence / RATE - time.perf_counter())
            async with database.transaction() as transaction:
                await add_pending(transaction, [published(f"user-{sequence}")])
                sent[sequence] = time.perf_counter()
            await bus.notify(EVENTS_PENDING)
    assert time.perf_counter() - started < SECONDS * 1.05, "the events were not sent at their rate"
    return sent


def report(name, subscribers, sent):
    for arrivals in subscribers:
        assert [sequence for sequence, _ in arrivals] == list(sent)
    for part, sequences in (
        ("first", range(1, EVENTS // 3)),
        ("last", range(EVENTS * 2 // 3, EVENTS)),
    ):
        delays = [each[n - 1][1] - sent[n] for each in subscribers for n in sequences]
        cuts = statistics.quantiles(delays, n=100)
        print(f"{name}, {part} third: median {cuts[49] * 1e3:.0f} ms, p99 {cuts[98] * 1e3:.0f} ms")


async def main():
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    async with installation(webhook_allow="127.0.0.1") as system:
        hanging = [await open_endpoint(system, hangs=True) for _ in range(HANGING)]
        endpoints = [await open_endpoint(system, hangs=False) for _ in range(ENDPOINTS - HANGING)]
        readers = [await open_stream(system.env["KERNELFEED_URL"]) for _ in range(STREAMS)]
        await until(lambda: all(reader.heard for reader in readers))
        streams = [reader.arrivals for reader in readers]
        sent = await produce(system)
        await until(lambda: all(len(arrivals) >= EVENTS for arrivals in streams + endpoints))
        peaks = system.peak_megabytes()
    assert all(hanging)
    report(f"{STREAMS:,} streams", streams, sent)
    report(f"{len(endpoints)} endpoints", endpoints, sent)
    print(f"peak MB: api {peaks['api']}, notifier {peaks['notifier']}")
