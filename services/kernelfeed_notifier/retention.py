"""Forgetting events and deliveries that are past their time, a little in each transaction."""

from datetime import timedelta

from kernelfeed.events.index import drop_from_index
from kernelfeed.infra.database import Database, load_queries, lock
from kernelfeed_notifier.settings import NotifierSettings

SQL = load_queries(__file__)
FORGET_EVERY = 60
_ROWS_PER_TRANSACTION = 5000


async def forget_expired(database: Database, settings: NotifierSettings) -> None:
    while await _forget_events(database, timedelta(days=settings.event_retention_days)):
        pass
    age = timedelta(days=settings.delivery_retention_days)
    while await database.pool.fetchval(SQL["forget_deliveries"], age, _ROWS_PER_TRANSACTION):
        pass


async def _forget_events(database: Database, age: timedelta) -> bool:
    async with database.transaction() as transaction:
        await lock(transaction, "event retention")
        forgotten = await transaction.fetchval(SQL["forget_events"], age, _ROWS_PER_TRANSACTION)
        if forgotten:
            await drop_from_index(transaction, forgotten + 1)
    return bool(forgotten)
