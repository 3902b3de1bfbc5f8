"""Neither the order nor the repetition of raw messages changes the catalog."""

import random

import pytest

from kernelfeed.infra.database import Database
from kernelfeed.infra.delivery import Delivery, Entry
from kernelfeed.infra.settings import Settings
from kernelfeed.sources.messages import RAW
from kernelfeed_normalizer.ingest import Normalizer
from kernelfeed_ranker.ranker import Ranker
from tests.support.sol import board_row, row

OUTCOME = """
SELECT digest, author, rank, withdrawal, source_rank, implausible,
    (SELECT digest FROM runs WHERE id = r.supersedes) AS supersedes,
    (SELECT digest FROM runs WHERE id = r.superseded_by) AS superseded_by,
    (SELECT array_position(records, r.id) FROM groups WHERE id = group_id) AS record,
    (SELECT leader_id = r.id FROM groups WHERE id = group_id) AS leads,
    (SELECT body FROM manifests WHERE digest = r.digest) AS manifest,
    (SELECT reason FROM sources) AS source_fault
FROM ranked_runs AS r ORDER BY digest
"""


def random_row(chance, submission):
    return row(
        submission,
        chance.choice([0.0005, 0.01, 0.02, 0.02, 0.03]),
        chance.choice([f"user-{submission}"] * 5 + ["renamed"]),
        is_disqualified=chance.random() < 0.15,
        status=chance.choice(["COMPLETED"] * 7 + ["PENDING_RESULT"]),
    )


async def record_a_history(system, leaderboard, chance):
    """Rows come, change and go, and now and then the list closes or empties."""
    rows = {submission: random_row(chance, submission) for submission in range(1, 7)}
    for _ in range(14):
        for submission in chance.sample(range(1, 9), 2):
            if chance.random() < 0.4:
                rows.pop(submission, None)
            else:
                rows[submission] = random_row(chance, submission)
        leaderboard.show(*([] if chance.random() < 0.1 else rows.values()))
        leaderboard.show_board(
            *(
                board_row(key + 100 * (key % 2), r["latency_ms"], r["username"], rank=rank)
                for rank, (key, r) in enumerate(rows.items(), start=1)
            )
        )
        leaderboard.list_token = "needed" if chance.random() < 0.25 else None
        await system.scrape(leaderboard, wait=False)
    entries = [Entry.read(*entry) for entry in await system.bus.redis.xrange(RAW.name)]
    return [Delivery(RAW.adapter.validate_json(entry.body), entry) for entry in entries]


async def outcome(servers, bus, deliveries, chance):
    url = await servers.fresh_database("ordering")
    async with Database.open(Settings(database_url=url)) as database:
        normalizer, ranker, waiting = (
            Normalizer(database, bus),
            Ranker(database, bus),
            list(deliveries),
        )
        while waiting:
            size = chance.randint(1, 5)
            await normalizer.handle(waiting[:size])
            del waiting[:size]
            while (not waiting or chance.random() < 0.3) and await ranker.rank_some():
                pass
        return [dict(run) for run in await database.pool.fetch(OUTCOME)]


@pytest.mark.parametrize("seed", range(6))
async def test_order_and_repetition_never_change_the_outcome(
    stopped_system, servers, leaderboard, seed
):
    chance, bus = random.Random(seed), stopped_system.bus
    deliveries = await record_a_history(stopped_system, leaderboard, chance)
    expected = await outcome(servers, bus, deliveries, chance)
    assert any(run["superseded_by"] for run in expected)
    repeated = deliveries + chance.choices(deliveries, k=len(deliveries) // 2)
    for disordered in (
        deliveries[::-1],
        *(chance.sample(repeated, len(repeated)) for _ in range(2)),
    ):
        assert await outcome(servers, bus, disordered, chance) == expected
