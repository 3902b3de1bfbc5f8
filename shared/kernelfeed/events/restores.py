"""Numbering events after a restore.

Subscribers may hold positions that the backup never reached, and nothing in it says how far they
read. So numbering goes on from above any number that can have been given.
"""

import time

from kernelfeed.events.pending import PendingEvent, pending_event
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.events import EventType, format_sequence

SQL = load_queries(__file__)
# More than a notifier can give, and few enough for a number to stay exact in JavaScript and Lua.
_NUMBERS_PER_SECOND = 100_000


def resumed_after(highest_known: int) -> int:
    """By the clock, since the same backup may be restored twice."""
    return max(int(time.time() * _NUMBERS_PER_SECOND), highest_known)


def restored_event(last_kept: int) -> PendingEvent:
    return pending_event(
        EventType.CATALOG_RESTORED, "catalog", {"lastKept": format_sequence(last_kept)}
    )


async def mark_restored(database: Executor) -> None:
    """For a restore that Postgres cannot tell from a restart: its files were put back."""
    await database.execute(SQL["mark_restored"])


async def change_folder(database: Executor, found: str, stamped: str) -> None:
    """A data folder whose stamp is not the one that it was last given is a copy."""
    await database.execute(SQL["change_folder"], found, stamped)
