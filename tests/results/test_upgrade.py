"""A catalog that the first release let files spoil is brought into line by its migration.

`spoiled.sql.gz` is a dump of one. That release's own commands scraped the stand-in leaderboard, and
then imported a stale folder, a retraction, a forged manifest, false traces and corrections.
"""

import gzip
from pathlib import Path

import asyncpg

from kernelfeed.infra.schema import migrate
from tests.support.events import announce, published
from tests.support.imports import is_sound, ranked
from tests.support.servers import SCRATCH

DUMP = Path(__file__).with_name("spoiled.sql.gz")
# A dump loses that one transaction wrote a file's word and the run that it changed.
AS_BEFORE_THE_DUMP = """
    UPDATE public.annotations SET applied = applied;
    UPDATE public.runs SET id = id WHERE digest IN (SELECT run_digest FROM public.annotations);
"""
KEPT = "SELECT (SELECT array_agg(id ORDER BY id) FROM runs), (SELECT count(*) FROM raw_records)"


async def test_a_spoiled_catalog_is_mended_with_nothing_deleted_and_nothing_said_in_chat(
    servers, stopped_system, receiver, monkeypatch
):
    system, pool = stopped_system, stopped_system.database.pool
    connection = await asyncpg.connect(await servers.fresh_database(SCRATCH, "template0"))
    try:
        await connection.execute(gzip.decompress(DUMP.read_bytes()).decode())
        await connection.execute(AS_BEFORE_THE_DUMP)
    finally:
        await connection.close()
    before, last = await pool.fetchrow(KEPT), await pool.fetchval("SELECT sequence FROM event_head")
    await migrate(system.database)
    monkeypatch.setenv("KERNELFEED_WEBHOOK_ALLOW", "127.0.0.1")
    monkeypatch.setenv("KERNELFEED_EVENT_RETENTION_DAYS", "36500")
    await system.start("ranker", "notifier", "api")
    assert await is_sound(system)
    assert await pool.fetchrow(KEPT) == before

    runs = await system.runs()
    assert [who for who, _ in await ranked(system, source="sol-execbench")] == [
        "cy",
        "bo",
        "di",
        "ed",
    ]
    assert {
        (run["author"], run["primary"]["value"]): run["ineligible"]
        for run in runs
        if run["status"] == "passed" and not run["rank"]
    } == {
        ("ada", 10_000): ["RETRACTED"],
        ("bo", 20_000): ["SUPERSEDED"],
        ("di", 9000): ["IMPLAUSIBLE"],
        ("tiny", 0): ["IMPLAUSIBLE"],
        ("future", 10_000): ["IMPLAUSIBLE"],
        ("sidestream", 2): ["IMPLAUSIBLE"],
        ("Zoë", -5000): ["IMPLAUSIBLE"],
        ("Zoë", 1): ["UNKNOWN_METRIC"],
        ("flaky", 50_000): ["FAILED_LATER"],
        ("fixed", 100_000): ["SUPERSEDED"],
        ("hack", 300_000): ["SUPERSEDED"],
    }
    measured = {
        r["primary"]["value"]: r["rank"] for r in runs if r["source"] == "manifests" and r["rank"]
    }
    assert measured == {900: 1, 90: 2, 50_000: 1, 100_000: 2}
    apart = [run for run in runs if run["rank"] and run["author"] in ("causal", "plain", "unknown")]
    assert [run["groupSize"] for run in apart] == [1] * 4
    spellings = await system.runs(author="ZOË", source="flashinfer-bench")
    assert (len(spellings), len({run["author"] for run in spellings})) == (3, 1)

    assert {event["backfill"] for event in await system.items("/events", after=last)} == {True}
    chat = {"url": f"{receiver.url}/hook", "format": "slack", "after": last}
    (
        await system.http.post("/subscriptions", json=chat, headers=await system.key())
    ).raise_for_status()
    await announce(system, published("newcomer"))
    assert b"newcomer" in (await receiver.got(1))[0].body
