"""Showing what taking something back would change, asking, and doing it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import typer

from kernelfeed.catalog.undoing.erasure import Erasing, erase_author
from kernelfeed.catalog.undoing.events import erase_from_events, erase_from_stream
from kernelfeed.catalog.undoing.imports import undo_import
from kernelfeed.errors import KernelfeedError
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, Database
from kernelfeed.infra.streams import GROUPS_TOUCHED
from kernelfeed_cli.connections import with_both, with_database
from kernelfeed_cli.scraping import until_announced
from kernelfeed_cli.views.terminal import progress, say, warn
from kernelfeed_cli.views.undoing import print_erasing, print_undoing
from kernelfeed_scraper.fingerprints import forget_saved

T = TypeVar("T")
_RANKING_WAIT = 60


def undo(import_id: int, *, ask: bool) -> None:
    change = partial(undo_import, import_id=import_id)
    if ask:
        print_undoing(_preview(change))
        _confirm("Undo it?")

    async def work(database: Database, bus: Bus) -> None:
        async with database.transaction() as transaction:
            undoing = await change(transaction)
        await forget_saved(bus)
        if not ask:
            print_undoing(undoing)
        await _announce(database, bus)

    with_both(work)
    say(f"Import {import_id} is undone.")


def erase(name: str, *, ask: bool) -> None:
    async def change(transaction: Connection) -> Erasing:
        erasing = await erase_author(transaction, name)
        erasing.events = await erase_from_events(transaction, erasing.person)
        return erasing

    if ask:
        print_erasing(_preview(change))
        _confirm("This cannot be undone. Erase?")

    async def work(database: Database, bus: Bus) -> Erasing:
        async with database.transaction() as transaction:
            erasing = await change(transaction)
        # A ranker may have read their name just before it went.
        await _announce(database, bus)
        async with database.transaction() as transaction:
            await erase_from_events(transaction, erasing.person)
        await erase_from_stream(bus, erasing.person)
        return erasing

    erasing = with_both(work)
    if not ask:
        print_erasing(erasing)
    say(f"Erased. Their results are now by {erasing.person.pseudonym}.")


def _preview(change: Callable[[Connection], Awaitable[T]]) -> T:
    """The change itself, rolled back, so that no lock is held while somebody decides."""

    async def work(database: Database) -> T:
        async with database.transaction() as transaction:
            trial = transaction.transaction()
            await trial.start()
            outcome = await change(transaction)
            await trial.rollback()
        return outcome

    return with_database(work)


def _confirm(question: str) -> None:
    with suppress(typer.Abort):
        if typer.confirm(question, err=True):
            return
    raise KernelfeedError("NOT_CONFIRMED", "Nothing was changed. To go ahead unasked, add --yes.")


async def _announce(database: Database, bus: Bus) -> None:
    await bus.notify(GROUPS_TOUCHED)
    try:
        with progress("Ranking and announcing"):
            await asyncio.wait_for(until_announced(database, bus), _RANKING_WAIT)
    except TimeoutError:
        warn("It is stored, and will be ranked and announced once the services catch up.")
