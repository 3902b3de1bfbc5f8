"""Migrating as the database's owner, and the role that may only read and write its rows."""

from urllib.parse import unquote, urlsplit

import asyncpg

from kernelfeed.errors import UsageError
from kernelfeed.infra import schema
from kernelfeed.infra.database import Connection, Database, lock
from kernelfeed.infra.encryption import Encryption, use_first_key
from kernelfeed.infra.settings import Settings, same_database
from kernelfeed.text import counted
from kernelfeed_cli.views.terminal import warn

# Only a role with this comment ever has its password changed.
_OURS = "Made by Kernelfeed for its services"
_ON_TABLES, _ON_SEQUENCES = "SELECT, INSERT, UPDATE, DELETE, TRUNCATE", "USAGE, SELECT, UPDATE"
# Default privileges come with each table as a migration makes it, in that same transaction.
_GRANT = f"""
GRANT USAGE ON SCHEMA %2$I TO %1$I;
GRANT {_ON_TABLES} ON ALL TABLES IN SCHEMA %2$I TO %1$I;
GRANT {_ON_SEQUENCES} ON ALL SEQUENCES IN SCHEMA %2$I TO %1$I;
ALTER DEFAULT PRIVILEGES IN SCHEMA %2$I GRANT {_ON_TABLES} ON TABLES TO %1$I;
ALTER DEFAULT PRIVILEGES IN SCHEMA %2$I GRANT {_ON_SEQUENCES} ON SEQUENCES TO %1$I
"""


def as_owner(settings: Settings) -> Settings:
    if not (owner := settings.owner_database_url):
        return settings
    if not same_database(owner.get_secret_value(), settings.require_database_url()):
        raise UsageError(
            "BAD_SETTING",
            "KERNELFEED_OWNER_DATABASE_URL must have the host, port and database of "
            "KERNELFEED_DATABASE_URL.",
        )
    return settings.model_copy(update={"database_url": owner})


async def bring_up_to_date(owned: Database, settings: Settings) -> list[str]:
    """Gives the migrations that it applied. `owned` is opened with `as_owner(settings)`."""
    encryption = Encryption(settings) if settings.encryption_key else None
    try:
        async with owned.transaction() as transaction:
            await lock(transaction, "migrations")
            await _admit_services(transaction, settings.require_database_url())
        applied = await schema.migrate(owned, settings)
    except asyncpg.InsufficientPrivilegeError as error:
        raise UsageError(
            "BAD_SETTING",
            f"Postgres says: {error.args[0]}. KERNELFEED_OWNER_DATABASE_URL must name the "
            "database's owner, who needs CREATEROLE to make the services' role.",
        ) from None
    if encryption:
        async with owned.transaction() as transaction:
            unreadable = await use_first_key(transaction, encryption)
        if unreadable:
            warn(
                f"KERNELFEED_ENCRYPTION_KEY does not fit {counted(unreadable, 'webhook')}. Nothing "
                "is sent to those until the key that encrypted them is put back."
            )
    return applied


async def _admit_services(transaction: Connection, url: str) -> None:
    parts, owner = urlsplit(url), await transaction.fetchval("SELECT current_user")
    role = unquote(parts.username or "") or owner
    found = await transaction.fetchrow(
        "SELECT rolsuper, shobj_description(oid, 'pg_authid') AS comment"
        " FROM pg_roles WHERE rolname = $1",
        role,
    )
    if found and found["rolsuper"]:
        warn(
            f"KERNELFEED_DATABASE_URL names the superuser {role}. Move that URL to "
            "KERNELFEED_OWNER_DATABASE_URL, and name a new role for the services in its place."
        )
    if role == owner:
        return
    if not found:
        await _execute(transaction, "CREATE ROLE %1$I; COMMENT ON ROLE %1$I IS %2$L", role, _OURS)
    if not found or found["comment"] == _OURS:
        password = parts.password and unquote(parts.password)
        await _execute(transaction, "ALTER ROLE %I LOGIN PASSWORD %L", role, password)
    await _execute(transaction, _GRANT, role, await transaction.fetchval("SELECT current_schema"))


async def _execute(transaction: Connection, template: str, *values: str | None) -> None:
    """These statements take no parameters, so Postgres's `format` does the quoting."""
    await transaction.execute(
        await transaction.fetchval("SELECT format($1, VARIADIC $2::text[])", template, values)
    )
