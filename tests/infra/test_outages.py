"""What counts as an outage, from errors that the real servers and their clients raise."""

import asyncio
import errno
from unittest.mock import AsyncMock

import asyncpg
import pytest
from redis.exceptions import ResponseError

from kernelfeed.infra.database import Database
from kernelfeed.infra.retries import is_outage, retry_outages
from kernelfeed.infra.settings import Settings
from tests.support.waiting import until


async def raised_by(work):
    (error,) = await asyncio.gather(work, return_exceptions=True)
    assert isinstance(error, Exception)
    return error


async def test_a_primary_that_lacks_its_replicas_is_an_outage(bus):
    await bus.redis.config_set("min-replicas-to-write", 1)
    try:
        assert is_outage(await raised_by(bus.redis.set("key", 1)))
        piped = bus.redis.pipeline(transaction=False).set("key", 1)
        assert is_outage(await raised_by(piped.execute()))
    finally:
        await bus.redis.config_set("min-replicas-to-write", 0)


async def test_a_failover_is_an_outage_to_readers_and_writers(bus, refusing_port):
    async def is_blocked():
        return (await bus.redis.info("clients"))["blocked_clients"]

    blocked = asyncio.create_task(raised_by(bus.redis.blpop(["key"], 0)))
    await until(is_blocked)
    await bus.redis.replicaof("127.0.0.1", refusing_port)
    try:
        errors = [await blocked, await raised_by(bus.redis.set("key", 1))]
        await bus.redis.config_set("replica-serve-stale-data", "no")
        errors.append(await raised_by(bus.redis.get("key")))
    finally:
        await bus.redis.replicaof("NO", "ONE")
        await bus.redis.config_set("replica-serve-stale-data", "yes")
    assert [error for error in errors if not is_outage(error)] == []


async def test_a_wrong_command_is_no_outage_whatever_it_holds(bus):
    await bus.redis.set("ZOOM MISCONF", "text")
    error = await raised_by(bus.redis.pipeline().xadd("ZOOM MISCONF", {"a": 1}).execute())
    assert isinstance(error, ResponseError)
    assert not is_outage(error)


async def test_having_no_server_in_the_wanted_role_is_an_outage(settings):
    connecting = asyncpg.connect(settings.require_database_url(), target_session_attrs="standby")
    assert is_outage(await raised_by(connecting))


async def test_a_connection_that_the_server_ended_is_an_outage_each_time_it_is_used(database):
    async with database.pool.acquire() as connection:
        ending = connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")
        assert is_outage(await raised_by(ending))
        for _ in range(2):
            with pytest.raises((asyncpg.InterfaceError, asyncpg.PostgresError, OSError)) as raised:
                await connection.execute("SELECT 1")
            assert is_outage(raised.value)


async def test_a_database_that_is_closed_for_maintenance_is_an_outage(servers):
    assert is_outage(await raised_by(asyncpg.connect(servers.database_url("template0"))))


async def test_a_wrong_query_is_no_outage(database):
    for query, *arguments in (("SELECT 1", 2), ("SELECT 1 / 0",), ("SELECT $1::int", "closed")):
        assert not is_outage(await raised_by(database.pool.fetch(query, *arguments))), query


@pytest.mark.parametrize("number", [errno.EACCES, errno.ENOENT, errno.ENOSPC, errno.EISDIR])
async def test_a_fault_of_this_machine_is_not_retried(number):
    work = AsyncMock(side_effect=[OSError(number, "from a handler"), None])
    with pytest.raises(OSError, match="from a handler"):
        await retry_outages(work, "handle")


@pytest.mark.parametrize("number", [errno.ECONNRESET, errno.ETIMEDOUT, errno.EHOSTUNREACH])
async def test_a_fault_of_the_network_is_retried(number):
    assert (
        await retry_outages(AsyncMock(side_effect=[OSError(number, "lost"), "done"]), "send")
        == "done"
    )


async def test_a_server_whose_socket_is_missing_is_an_outage(tmp_path):
    async with Database.open(Settings(database_url=f"postgresql:///x?host={tmp_path}")) as database:
        assert is_outage(await raised_by(database.pool.fetch("SELECT 1")))
