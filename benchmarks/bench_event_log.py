"""Filtered lists over a million events, and the size of the index that answers them."""

import random
import time

from benchmarks.installation import installation, spread
from kernelfeed.events.pending import add_pending
from kernelfeed.infra.database import Database
from kernelfeed.infra.settings import Settings
from tests.support.events import published
from tests.support.waiting import until

EVENTS, BATCH, ROUNDS = 1_000_000, 10_000, 9
# Filters, and the number of events on their first page.
LISTS = [
    ({}, 50),
    ({"after": EVENTS - 100}, 50),
    ({"author": "user-7"}, 50),
    ({"author": "latecomer"}, 1),
    ({"author": "nobody"}, 0),
    ({"gpu": "H100", "source": "sol-execbench"}, 0),
    ({"type": "run.published", "gpu": "B200", "maxRank": 3}, 50),
    ({"maxRank": 1000, "evidence": "verified"}, 0),
]


def made_up(chance, sequence):
    """Sources and GPUs are each common, but no H100 run is from sol-execbench."""
    author = "latecomer" if sequence == EVENTS - 1 else f"user-{chance.randrange(500)}"
    elsewhere = {"gpu": "NVIDIA H100", "source": "flashinfer"} if sequence % 2 else {}
    operation = f"operation-{sequence // 40 % 235}"
    return published(author, rank=chance.randrange(1, 4000), operation=operation, **elsewhere)


async def main():
    chance = random.Random(0)
    async with installation() as system:
        settings = Settings(database_url=system.env["KERNELFEED_DATABASE_URL"])
        async with Database.open(settings) as database:
            for start in range(0, EVENTS, BATCH):
                pending = [made_up(chance, start + n) for n in range(BATCH)]
                async with database.transaction() as transaction:
                    await add_pending(transaction, pending)

            async def announced():
                return (await system.status())["idle"]

            await until(announced, patience=600)
            size = await database.pool.fetchval("SELECT pg_total_relation_size('event_index')")
        print(f"the index of {EVENTS:,} events: {size / EVENTS:.0f} bytes for each")
        for filters, count in LISTS:
            times = []
            for _ in range(ROUNDS):
                started = time.perf_counter()
                response = await system.http.get("/events", params=filters)
                times.append((time.perf_counter() - started) * 1e3)
                assert len(response.json()["items"]) == count, filters
            print(f"{filters}: {spread(times, 'ms', 0)}")
