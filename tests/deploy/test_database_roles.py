"""The owner migrates, and the services' role only reads and writes rows."""

from urllib.parse import quote, urlsplit

import asyncpg
import pytest

from kernelfeed.infra.settings import CONNECTION_FILE, Settings, data_dir
from tests.support.commands import kernelfeed

ROLE = 'odd "role"'
FORBIDDEN = [
    "CREATE TABLE mine ()",
    "DROP TABLE outbox",
    "ALTER TABLE runs ADD mine text",
    "CREATE ROLE mine",
    "SELECT * FROM pg_authid",
    "SELECT pg_read_file('PG_VERSION')",
    "COPY outbox TO PROGRAM 'true'",
]


def as_role(url, role, password):
    parts = urlsplit(url)
    login = f"{quote(role)}:{quote(password, safe='')}"
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


async def ask(url, statement):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(statement)
    finally:
        await connection.close()


@pytest.fixture
async def owner(servers, monkeypatch):
    """The URL of an empty database's owner, who is no superuser, as at a hosted Postgres."""
    url = as_role(await servers.fresh_database("owned", "template0"), "owner", "word")
    await ask(servers.postgres_url, "CREATE ROLE owner LOGIN CREATEROLE PASSWORD 'word'")
    await ask(servers.postgres_url, "ALTER DATABASE owned OWNER TO owner")
    monkeypatch.setenv("KERNELFEED_OWNER_DATABASE_URL", url)
    yield url
    await ask(servers.postgres_url, "DROP DATABASE owned WITH (FORCE)")
    await ask(servers.postgres_url, 'DROP ROLE IF EXISTS "odd ""role""", owner')


async def test_the_services_role_has_the_rows_of_every_table_and_nothing_more(owner, monkeypatch):
    for password in ("first", "it's /@% replaced"):
        monkeypatch.setenv("KERNELFEED_DATABASE_URL", url := as_role(owner, ROLE, password))
        assert (await kernelfeed("migrate")).err == ""
        await kernelfeed("keys", "create", password, "--scope", "admin")
    await ask(owner, "CREATE TABLE to_come (id serial)")
    assert await ask(url, "INSERT INTO to_come DEFAULT VALUES RETURNING id") == 1
    for statement in FORBIDDEN:
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await ask(url, statement)

    monkeypatch.delenv("KERNELFEED_OWNER_DATABASE_URL")
    assert "up to date" in (await kernelfeed("migrate")).out
    await ask(owner, "DELETE FROM migrations WHERE name = '0007_names'")
    assert "OWNER_DATABASE_URL must name" in (await kernelfeed("migrate", expect=2)).err


async def test_a_role_that_someone_else_made_keeps_its_password(owner, monkeypatch):
    await ask(owner, """CREATE ROLE "odd ""role""\" LOGIN PASSWORD 'theirs'""")
    monkeypatch.setenv("KERNELFEED_DATABASE_URL", as_role(owner, ROLE, "mistyped"))
    assert "password" in (await kernelfeed("setup", expect=2)).err
    assert await ask(as_role(owner, ROLE, "theirs"), "SELECT count(*) FROM runs") == 0


async def test_an_owner_of_another_database_is_refused(owner, settings):
    assert "host, port and database" in (await kernelfeed("migrate", expect=2)).err


async def test_services_that_would_be_superusers_are_pointed_out(settings):
    assert "names the superuser" in (await kernelfeed("migrate")).err


def test_the_owner_and_key_that_up_saved_are_for_its_own_database(monkeypatch):
    monkeypatch.delenv("KERNELFEED_ENCRYPTION_KEY")
    data_dir().mkdir()
    (data_dir() / CONNECTION_FILE).write_text(
        "KERNELFEED_DATABASE_URL=postgresql://services@127.0.0.1:1/x\n"
        "KERNELFEED_OWNER_DATABASE_URL=postgresql://owner@127.0.0.1:1/x\n"
        "KERNELFEED_ENCRYPTION_KEY=saved\n"
    )
    for port, saved in ((1, True), (2, False)):
        monkeypatch.setenv("KERNELFEED_DATABASE_URL", f"postgresql://me@127.0.0.1:{port}/x")
        loaded = Settings.load()
        assert (bool(loaded.owner_database_url), bool(loaded.encryption_key)) == (saved, saved)
