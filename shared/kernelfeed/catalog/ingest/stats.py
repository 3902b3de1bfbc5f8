"""What came of each raw message, kept for a day for whoever waits for its scrape."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import UUID

from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.text import clip, storable

SQL = load_queries(__file__)
FAULTS_SHOWN = 20


@dataclass
class IngestStats:
    scrape_id: UUID
    message_id: UUID
    # `new`, `changed`, `unchanged`, `rejected`, `skipped:<reason>`, and what a mapper notes.
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class IngestTotals:
    messages: int
    counts: Counter[str]
    faults: list[str]


async def add_stats(database: Executor, all_stats: Iterable[IngestStats]) -> None:
    """The first stats of a message stand: a redelivery finds its records unchanged."""
    rows = [
        (
            stats.scrape_id,
            stats.message_id,
            json.dumps(stats.counts),
            [storable(clip(fault, 1000)) for fault in stats.faults[:FAULTS_SHOWN]],
        )
        for stats in all_stats
    ]
    await database.executemany(SQL["add_stats"], rows)


async def totals_of(database: Executor, scrape_id: UUID) -> IngestTotals:
    rows = await database.fetch(SQL["stats_of_scrape"], scrape_id)
    counts: Counter[str] = sum((Counter(json.loads(row["counts"])) for row in rows), Counter())
    return IngestTotals(len(rows), counts, [fault for row in rows for fault in row["faults"]])


async def forget_old_stats(database: Executor) -> None:
    await database.execute(SQL["forget_old_stats"])
