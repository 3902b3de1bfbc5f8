"""A COPY that loses its connection must end as an outage, on the loop that the services use."""

import asyncio
import gc

import pytest
import uvloop
from pydantic import SecretStr

from kernelfeed.infra import database as bulk
from kernelfeed.infra.database import Database
from kernelfeed.infra.retries import is_outage
from tests.chaos.proxy import Proxy
from tests.support.waiting import until

MORE_THAN_SOCKETS_HOLD = [(str(number), "kind", bytes(1 << 20)) for number in range(40)]
_COPYING = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'COPY%' AND wait_event_type = 'Lock'"
_ENDING = "SELECT pg_terminate_backend($1)"


async def interrupted_copy(settings, interrupt):
    async def copy(database):
        async with database.transaction() as transaction:
            rows = MORE_THAN_SOCKETS_HOLD
            await bulk.copy_in_order(transaction, "manifests", "digest kind body", rows)

    async with Database.open(settings) as direct, Proxy(settings.require_database_url()) as proxy:
        behind = settings.model_copy(update={"database_url": SecretStr(proxy.url)})
        async with Database.open(behind) as database:
            async with direct.transaction() as blocker:
                await blocker.execute("LOCK manifests IN SHARE MODE")
                copying = asyncio.create_task(copy(database))
                await until(lambda: direct.pool.fetchval(_COPYING))
                interrupt(proxy)
                (error,) = await asyncio.gather(copying, return_exceptions=True)
            assert await database.pool.fetchval("SELECT count(*) FROM manifests") == 0
    return error


@pytest.mark.parametrize(("interrupt", "timeout"), [(Proxy.cut, 600), (lambda _: None, 2)])
def test_a_copy_that_is_cut_or_stalls_is_an_outage(
    settings, monkeypatch, caplog, interrupt, timeout
):
    monkeypatch.setattr(bulk, "_COPY_TIMEOUT", timeout)
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        assert is_outage(runner.run(interrupted_copy(settings, interrupt)))
    gc.collect()
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


async def test_a_copy_after_the_servers_last_word_is_an_outage(settings, database, caplog):
    """Postgres says that it is shutting down a moment before it hangs up."""

    async def copy(transaction, digest):
        rows = [(digest, "kind", b"")]
        await bulk.copy_in_order(transaction, "manifests", "digest kind body", rows)

    async def interrupted(behind, proxy):
        async with behind.transaction() as transaction:
            await copy(transaction, "first")
            proxy.lingers = True
            await database.pool.execute(_ENDING, transaction.get_server_pid())
            await until(lambda: proxy.hang_ups)
            await database.pool.execute("SELECT 'a turn of the loop, to read that word'")
            await copy(transaction, "second")

    async with Proxy(settings.require_database_url()) as proxy:
        through = settings.model_copy(update={"database_url": SecretStr(proxy.url)})
        async with Database.open(through) as behind:
            (error,) = await asyncio.gather(interrupted(behind, proxy), return_exceptions=True)
            proxy.lingers = False
            assert await behind.pool.fetchval("SELECT count(*) FROM manifests") == 0
    assert is_outage(error)
    gc.collect()
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []
