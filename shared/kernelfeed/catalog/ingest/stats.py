"""What came of each raw message, kept for a day for whoever waits for its pass."""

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
class Tally:
    pass_id: UUID
    message_id: UUID
    # `new`, `changed`, `unchanged`, `rejected`, `skipped:<reason>`, and what a mapper notes.
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PassTotals:
    messages: int
    counts: Counter[str]
    faults: list[str]


async def add_tallies(database: Executor, tallies: Iterable[Tally]) -> None:
    """The first tally of a message stands: a redelivery finds its records unchanged."""
    rows = [
        (
            tally.pass_id,
            tally.message_id,
            json.dumps(tally.counts),
            [storable(clip(fault, 1000)) for fault in tally.faults[:FAULTS_SHOWN]],
        )
        for tally in tallies
    ]
    await database.executemany(SQL["add_stats"], rows)


async def totals_of(database: Executor, pass_id: UUID) -> PassTotals:
    rows = await database.fetch(SQL["stats_of_scrape"], pass_id)
    counts: Counter[str] = sum((Counter(json.loads(row["counts"])) for row in rows), Counter())
    return PassTotals(len(rows), counts, [fault for row in rows for fault in row["faults"]])


async def forget_old_tallies(database: Executor) -> None:
    await database.execute(SQL["forget_old_stats"])
