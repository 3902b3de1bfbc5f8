"""Carrying out a maintainer's decision, and showing where it leaves the run."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from uuid import UUID

from kernelfeed.catalog.references import find_run_id
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, Database
from kernelfeed.infra.streams import GROUPS_TOUCHED
from kernelfeed_cli.connections import with_both
from kernelfeed_cli.scraping import until_announced
from kernelfeed_cli.views.runs import print_runs
from kernelfeed_cli.views.terminal import say

# The decision is stored either way; this only lets the table show the new rank.
_RANKING_WAIT = 5


def decide(reference: str, decision: Callable[[Connection, UUID], Awaitable[bool]]) -> None:
    async def work(database: Database, bus: Bus) -> None:
        async with database.transaction() as transaction:
            run_id = await find_run_id(transaction, reference)
            changed = await decision(transaction, run_id)
        await bus.notify(GROUPS_TOUCHED)
        with suppress(TimeoutError):
            await asyncio.wait_for(until_announced(database, bus), _RANKING_WAIT)
        print_runs(list((await runs_by_id(database.pool, [run_id])).values()))
        if not changed:
            say("There was nothing to change.")

    with_both(work)
