"""Migrations: the numbered files in `migrations/`, each applied once, in order."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import asyncpg

from kernelfeed.errors import ConflictError, UsageError
from kernelfeed.infra.database import Database, Executor, lock
from kernelfeed.infra.encryption import encrypt_webhooks
from kernelfeed.infra.retries import retry_outages
from kernelfeed.infra.settings import Settings

log = logging.getLogger(__name__)

MIGRATIONS = Path(__file__).with_name("migrations")
_OLDEST_POSTGRES = 15
# What SQL cannot do, and must be done just before a migration.
_BEFORE = {"0008_encrypted_webhooks": encrypt_webhooks}
_NEW_RULES = "0015_authority"


async def pending_migrations(database: Executor) -> list[Path]:
    applied: set[str] = set()
    if await database.fetchval("SELECT to_regclass('migrations') IS NOT NULL"):
        applied = {row["name"] for row in await database.fetch("SELECT name FROM migrations")}
    known = sorted(MIGRATIONS.glob("*.sql"))
    if unknown := applied - {file.stem for file in known}:
        raise ConflictError(
            "NEWER_DATABASE",
            f"The database is from a newer release of Kernelfeed (it has migration "
            f"{min(unknown)}), and was left untouched. Upgrade Kernelfeed.",
        )
    return [file for file in known if file.stem not in applied]


async def migrate(database: Database, settings: Settings | None = None) -> list[str]:
    """Apply all that is pending, or nothing. Safe to run from several processes at once."""
    async with database.transaction() as transaction:
        if (version := transaction.get_server_version().major) < _OLDEST_POSTGRES:
            raise ConflictError(
                "OLD_POSTGRES", f"Postgres {version} is too old; use {_OLDEST_POSTGRES} or newer."
            )
        await lock(transaction, "migrations")
        if not (pending := await pending_migrations(transaction)):
            return []
        await transaction.execute(
            "CREATE TABLE IF NOT EXISTS migrations"
            " (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
        )
        for file in pending:
            if before := _BEFORE.get(file.stem):
                await before(transaction, settings)
            await transaction.execute(file.read_text(encoding="utf-8"))
            await transaction.execute("INSERT INTO migrations (name) VALUES ($1)", file.stem)
        if any(file.stem == _NEW_RULES for file in pending):
            # It uses today's write path, so it comes after the last migration.
            from kernelfeed.catalog.upgrade import apply_new_rules

            await apply_new_rules(transaction)
    return [file.stem for file in pending]


@asynccontextmanager
async def migrated_database(settings: Settings, *, size: int = 4) -> AsyncIterator[Database]:
    """The database for a service, which waits until Postgres is up and has been migrated."""
    async with Database.open(settings, size=size) as database:
        while await reach(database):
            log.warning("waiting for `kernelfeed migrate`")
            await asyncio.sleep(1)
        yield database


async def reach(database: Database, setting: str = "KERNELFEED_DATABASE_URL") -> list[Path]:
    """Wait until Postgres is up, and give the migrations that it lacks."""
    try:
        return await retry_outages(partial(pending_migrations, database.pool), "reach Postgres")
    except (
        asyncpg.InvalidAuthorizationSpecificationError,
        asyncpg.InvalidCatalogNameError,
        asyncpg.InsufficientPrivilegeError,
        ValueError,
    ) as error:
        raise UsageError("BAD_SETTING", f"{setting}: {error}.") from None
