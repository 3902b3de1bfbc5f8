"""Back up at event 3, read to 5, restore, and go on: no reader skips what comes next."""

import asyncio
import json
import shutil

import pytest

from kernelfeed import AsyncClient
from kernelfeed.catalog.check import check_catalog
from kernelfeed.events.restores import change_folder
from kernelfeed.events.stream import EVENTS_STREAM
from kernelfeed_cli.embedded.folder import restamp
from tests.support.commands import kernelfeed
from tests.support.events import announce, atom, entry_ids, published, stream
from tests.support.waiting import until

GO_BACK = "DELETE FROM events WHERE sequence > 3; UPDATE event_head SET sequence = 3;"
# As pg_restore leaves it: the same rows, in a table that is new.
LOAD_A_DUMP = """
    CREATE TEMPORARY TABLE dumped AS SELECT * FROM event_head;
    CREATE TEMPORARY TABLE since AS SELECT pg_get_functiondef('events_since'::regproc) AS sql;
    DROP TABLE event_head CASCADE;
    CREATE TABLE event_head AS SELECT * FROM dumped;
    DO $$ BEGIN EXECUTE (SELECT sql FROM since); END $$;
"""


async def from_a_dump(system, tmp_path):
    await system.database.pool.execute(LOAD_A_DUMP)
    await system.bus.redis.flushdb()


async def beside_the_old_redis(system, tmp_path):
    assert await system.bus.redis.xlen(EVENTS_STREAM) == 5


async def from_a_copied_folder(system, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    for _ in range(2):
        await change_folder(system.database.pool, *restamp(folder))
    assert await system.database.pool.fetchval("SELECT home FROM event_head")
    await change_folder(system.database.pool, *restamp(shutil.copytree(folder, tmp_path / "copy")))
    await system.bus.redis.flushdb()


async def from_a_disk_snapshot(system, tmp_path):
    await kernelfeed("migrate", "--restored")
    await system.bus.redis.flushdb()


@pytest.mark.parametrize(
    "restore", [from_a_dump, beside_the_old_redis, from_a_copied_folder, from_a_disk_snapshot]
)
async def test_a_position_beyond_the_backup_gets_all_that_follows(
    announcing, receiver, restore, tmp_path
):
    system = announcing
    await announce(system, *(published() for _ in range(5)))
    await system.stop()
    await system.database.pool.execute(GO_BACK)
    await restore(system, tmp_path)
    await system.start("notifier", "api")
    await until(lambda: system.events("catalog.restored"))
    await announce(system, *(later := [published("bo") for _ in range(4)]))

    events = await system.items("/events", limit=2)
    assert events[3]["data"] == {"lastKept": "3".zfill(20)}
    expected = [events[3]["id"], *(str(event["id"]) for event in later)]
    assert [event["id"] for event in events[3:]] == expected
    for after in (3, 5):
        assert [e["id"] for e in await system.items("/events", after=after, limit=2)] == expected
    assert len(await system.items("/events", after=5, author="bo")) == 4
    assert entry_ids(await atom(system, after=5))[::-1] == expected
    async with stream(system, after=2) as opened:
        assert await opened.until(int(events[-1]["sequence"])) == events[2:]
    async with AsyncClient() as client, asyncio.timeout(60):
        following = client.events(after=5)
        assert [str((await anext(following)).id) for _ in expected] == expected
        await following.aclose()
    ((_, entries),) = await system.bus.redis.xread({EVENTS_STREAM: "5-0"})
    assert [json.loads(fields[b"json"])["id"] for _, fields in entries] == expected
    asked = {"url": f"{receiver.url}/hook", "after": 5}
    (
        await system.http.post("/subscriptions", json=asked, headers=await system.key())
    ).raise_for_status()
    await until(lambda: receiver.ids("hook") == expected)
    assert "restored from a backup" in (await system.http.get(system.url)).text
    assert (await check_catalog(system.database, lambda *_: None)).differences == []


async def test_a_restart_leaves_no_gap_and_needs_no_superuser(announcing):
    await announce(announcing, published())
    await announcing.stop("notifier")
    await announcing.start("notifier")
    await announce(announcing, published())
    assert [int(event["sequence"]) for event in await announcing.events()] == [1, 2]
    async with announcing.database.transaction() as transaction:
        await transaction.execute("SET LOCAL ROLE pg_read_all_data")
        assert await transaction.fetchval("SELECT home = event_log_home() FROM event_head")
