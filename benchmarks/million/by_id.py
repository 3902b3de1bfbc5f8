"""Runs by id, none asked for twice. The client is bare, so that it leaves the cores to the api."""

import asyncio
import re
import sys
import time
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from benchmarks.installation import percentiles, spread, without_collections
from kernelfeed_cli.embedded.processes import Process, free_port, stop
from tests.support.waiting import until

RATE, SECONDS, BURST, ROUNDS, CONNECTIONS = 1000, 20, 6000, 3, 16
_LENGTH = re.compile(rb"content-length: (\d+)")


async def measure(system):
    async with system.connection() as database:
        some = "SELECT id::text FROM runs TABLESAMPLE BERNOULLI (10) ORDER BY random()"
        ids = iter([row["id"] for row in await database.fetch(some)])
    ours, rates = urlsplit(system.env["KERNELFEED_URL"]).port, {"ours": [], "bare": []}
    async with _bare_route(system) as bare:
        with without_collections():
            for _ in range(ROUNDS):
                for name, port in (("ours", ours), ("bare", bare)):
                    rates[name].append(BURST / max(await _ask(port, ids, BURST, apart=0)))
            paced = [await _ask(ours, ids, RATE * SECONDS, apart=1 / RATE) for _ in range(ROUNDS)]
    ratios = [a / b for a, b in zip(rates["ours"], rates["bare"], strict=True)]
    print(f"a run by id, flat out: {spread(rates['ours'], 'a second', 0)}")
    print(f"  the bare route: {spread(rates['bare'], 'a second', 0)}")
    print(f"  ours gives {spread(ratios, 'of that')}")
    for delays in paced:
        print(f"  at {RATE:,} a second: {percentiles(delays)}")


async def _ask(port, ids, count, apart):
    """Each delay counts from when its request was due, so that falling behind shows."""
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(CONNECTIONS)]
    started, turns, delays = time.perf_counter(), iter(range(count)), []

    async def keep_asking(reader, writer):
        for turn in turns:
            due, run_id = started + turn * apart, next(ids).encode()
            await asyncio.sleep(due - time.perf_counter())
            writer.write(b"GET /api/v1/runs/%b HTTP/1.1\r\nHost: kernelfeed\r\n\r\n" % run_id)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_LENGTH.search(head)[1]))
            delays.append(time.perf_counter() - due)
            assert body.startswith(b'{"id":"%b"' % run_id), body
        writer.close()

    await asyncio.gather(*(keep_asking(*connection) for connection in connections))
    return delays


@asynccontextmanager
async def _bare_route(system):
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.baselines.bare_route", system.database_url]
    server = Process("bare", [*command, str(port)], system.folder / "bare.log")

    async def listens():
        with suppress(OSError):
            _, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.close()
            return True

    server.spawn()
    try:
        await until(listens)
        yield port
    finally:
        await stop([server])
