import random

import orjson

from kernelfeed.events.filters import Selector, facets_of
from kernelfeed.events.index import candidates
from kernelfeed.events.log import events_after, find_events
from kernelfeed.events.pending import add_pending
from kernelfeed.models.events import EventFilter
from kernelfeed_notifier.sequencing import sequence_some, update_index
from tests.support.events import published


async def fill(database, pending, per_batch):
    for start in range(0, len(pending), per_batch):
        async with database.transaction() as transaction:
            await add_pending(transaction, pending[start : start + per_batch])
        await sequence_some(database)


async def test_the_index_finds_what_reading_every_event_would(database):
    chance = random.Random(4)
    authors = ["ada"] * 200 + ["bo"] * 20 + ["cy"]
    await fill(
        database,
        [published(chance.choice(authors), rank=chance.randrange(40) or None) for _ in range(3500)],
        per_batch=333,
    )
    logged = await events_after(database.pool, 0, 3500)
    facets = {event.sequence: facets_of(orjson.loads(event.body)) for event in logged}
    edges = [1, 2, 700, 1023, 1024, 1025, 2047, 2048, 3000, 3500]
    for _ in range(150):
        wanted = {
            "author": chance.sample(["ada", "bo", "cy", "nobody"], chance.randrange(3)),
            "maxRank": chance.choice([None, 1, 3, 5, 17, 999]),
        }
        selector, limit = Selector(EventFilter(**wanted)), chance.choice([1, 2, 7, 300])
        among = range(chance.choice(edges), chance.choice(edges) + 1)[:: chance.choice([1, -1])]
        found = await find_events(database.pool, selector, among, limit)
        expected = [sequence for sequence in among if selector.picks(facets[sequence])][:limit]
        assert [event.sequence for event in found] == expected, (wanted, among, limit)


async def test_tags_that_are_common_but_never_together_cost_no_reading(database):
    await fill(database, [published("ada"), published("bo", gpu="NVIDIA H100")] * 1000, 2000)
    clauses = Selector(EventFilter(author="ada", gpu="h100")).clauses
    assert await candidates(database.pool, clauses, range(1, 2001), 50) == []


async def test_events_that_an_earlier_release_indexed_are_found_and_indexed_again(database):
    await fill(database, [published("Ada"), published("bo")] * 600, 2000)
    await database.pool.execute(
        "WITH old AS (DELETE FROM event_index RETURNING *)"
        " INSERT INTO event_index SELECT 0, block, bit_or(members) FROM old GROUP BY block"
    )
    selector, among = Selector(EventFilter(author="ADA")), range(1, 1201)
    found = await find_events(database.pool, selector, among, 1200)
    assert [event.sequence for event in found] == list(among[::2])
    await update_index(database)
    assert await candidates(database.pool, selector.clauses, among, 1200) == list(among[::2])
