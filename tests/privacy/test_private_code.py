"""Code, and all that it prints, is for its sender and admins alone, unless it was shared."""

import asyncpg
import orjson
import pytest

from kernelfeed.events.pending import add_pending
from kernelfeed.events.stream import EVENTS_STREAM
from kernelfeed.infra.api_keys import create_key
from kernelfeed.infra.schema import migrate
from tests.compatibility.releases import kept_releases
from tests.privacy.searching import holds, places_holding, published
from tests.support import imports
from tests.support.commands import kernelfeed
from tests.support.reruns import HONEST, Reruns, bundle_json, register
from tests.support.servers import SCRATCH
from tests.support.waiting import until

SOURCE, PRINTED, RAISED, REFERENCE = SENT = (
    "MarkInSource",
    "MarkPrinted",
    "MarkRaised",
    "MarkInRef",
)
TRACED = ("MarkInTracedSource", "MarkInTracedLog")
UNLISTED = "markofaprivatererun"
# Put together as it runs, so that each is found only where its own output went.
MARKED = f"""
def run(x):  # {SOURCE}
    print("Mark" + "Printed")
    if len(x) == 8:
        raise ValueError("Mark" + "Raised")
    return x * 2 + 1
"""


def marked_bundle():
    cases = [{"axes": {"n": 8}}, {"axes": {"n": 4096}}]
    return bundle_json(MARKED, reference=f"return x * 2 + 1  # {REFERENCE}", workloads=cases)


def marked_traces(folder):
    sources = [{"path": "main.py", "content": f"def run(X, k, Y): ...  # {TRACED[0]}"}]
    solution = imports.SOLUTION | {"sources": sources}
    trace = imports.trace(log=TRACED[1])
    return imports.save(folder / "traces.jsonl", imports.DEFINITION, solution, trace)


def marks_in(places):
    return {mark for mark, _ in places}


async def asking(system, *scopes):
    return Reruns(system, await system.key(*scopes, rate_limit=10_000))


@pytest.fixture(autouse=True)
def _webhooks_may_reach_loopback(monkeypatch):
    monkeypatch.setenv("KERNELFEED_WEBHOOK_ALLOW", "127.0.0.1")


async def test_marked_code_is_found_by_its_sender_and_admins_and_by_nobody_else(
    system, reruns, worker, receiver, tmp_path
):
    sender, other = await asking(system, "rerun"), await asking(system, "rerun", "subscribe")
    for kind in ("cloudevents", "slack", "discord"):
        hook = {"url": f"{receiver.url}/{kind}", "format": kind, "after": 0}
        (
            await system.http.post("/subscriptions", json=hook, headers=other.headers)
        ).raise_for_status()
    await imports.imported(marked_traces(tmp_path))
    sent = await sender.finish(bundle=marked_bundle())
    # Anybody may have a run measured again, which must show them nothing of it.
    again = [await other.finish(run=sent["runs"][0], private=private) for private in (False, True)]
    assert [rerun["cases"][0]["status"] for rerun in again] == ["runtime_error"] * 2
    unlisted = bundle_json(f"{HONEST}  # {UNLISTED}", definition={"name": UNLISTED})
    unlisted["solution"] |= {"name": UNLISTED, "author": UNLISTED}
    await sender.ask(bundle=unlisted, private=True, id=UNLISTED, hardware="B200")
    await system.idle()

    marks = (*SENT, *TRACED, UNLISTED)
    assert await places_holding(system, marks, {}) == set()
    assert await places_holding(system, marks, other.headers) == set()
    assert marks_in(await places_holding(system, marks, sender.headers)) == {*SENT, UNLISTED}
    assert marks_in(await places_holding(system, marks, reruns.headers)) == set(marks)

    await receiver.got(len(await system.events()), "cloudevents")
    await receiver.got(1, "slack"), await receiver.got(1, "discord")
    texts = await published(system, tmp_path) | {"webhooks": str(receiver.received)}
    assert [(m, name) for m in marks for name, text in texts.items() if holds(text, m)] == []
    await kernelfeed("export", tmp_path / "whole.jsonl", "--with-private-code")
    whole = (tmp_path / "whole.jsonl").read_text()
    assert [mark for mark in marks if not holds(whole, mark)] == [UNLISTED]

    log = await system.http.get(f"/artifacts/{sent['log']}", headers=sender.headers)
    assert log.headers["Cache-Control"] == "no-store"
    assert PRINTED in (await kernelfeed("reruns", "log", sent["id"])).out


async def test_shared_code_is_public_and_only_then_reproducible(
    system, reruns, replaying, tmp_path
):
    await reruns.start_worker(replaying(status="runtime_error", reason=RAISED, latency=None))
    sender, other = await asking(system, "rerun"), await asking(system, "rerun")
    traces = marked_traces(tmp_path)
    await imports.imported(traces)
    (traced,) = await system.runs()
    (run,) = (await sender.finish(bundle=bundle_json(MARKED)))["runs"]

    async def standing():
        shown = [await reruns.run(each) for each in (traced["id"], run)]
        return [(each["code"], each["evidence"]) for each in shown]

    assert await standing() == [("private", "reported")] * 2
    refused = await other.post(run=run, shareCode=True)
    assert (refused.status_code, refused.json()["code"]) == (403, "NOT_OWNER")
    await sender.finish(run=run, shareCode=True)
    await kernelfeed("import", traces, "--share-code", "--wait")
    # The rerun's kernel raised, so it has no result to reproduce.
    assert await standing() == [("public", "reproducible"), ("public", "reported")]
    marks = (SOURCE, RAISED, *TRACED)
    assert marks_in(await places_holding(system, marks, {})) == set(marks)
    export = (await published(system, tmp_path))["export.jsonl"]
    assert all(holds(export, mark) for mark in marks)


async def test_sharing_a_run_publishes_nothing_that_the_sharer_could_not_read(
    system, reruns, replaying
):
    await reruns.start_worker(harness := replaying())
    run = await reruns.plant_claim(harness.hardware, 10**9)
    vouched = await reruns.finish(run=run, bundle=bundle_json(MARKED), asSource=True)
    await (await asking(system, "rerun")).ask(run=run, shareCode=True)
    assert (await system.http.get(f"/artifacts/{vouched['bundle']}")).status_code == 404
    await reruns.ask(run=run, shareCode=True)
    assert SOURCE in (await system.http.get(f"/artifacts/{vouched['bundle']}")).text


@pytest.mark.parametrize("options", [[], ["--with-private-code"]], ids=["plain", "whole"])
async def test_an_export_keeps_ranks_and_evidence_and_publishes_no_code_where_it_goes(
    system, reruns, replaying, start_afresh, tmp_path, options
):
    worker = await reruns.start_worker(replaying())
    await imports.imported(marked_traces(tmp_path))
    await reruns.finish(bundle=bundle_json(MARKED))
    await reruns.finish(bundle=bundle_json(f"{HONEST}  # MarkShared"), shareCode=True)
    before = await imports.catalog_as_seen(system)
    await kernelfeed("export", tmp_path / "moved.jsonl", *options)
    await worker.stop()
    await start_afresh()
    await register(system.database, worker.name, worker.operator, worker.key)
    await until(lambda: imports.has_scheduler(system))
    assert (await imports.imported(tmp_path / "moved.jsonl"))["faults"] == []
    assert await imports.catalog_as_seen(system) == before
    assert len(await system.runs(evidence="verified")) == 2
    marks = (SOURCE, *TRACED, "MarkShared")
    assert marks_in(await places_holding(system, marks, {})) == {"MarkShared"}
    kept = marks_in(await places_holding(system, marks, await system.key()))
    assert kept == (set(marks) if options else {"MarkShared"})
    await kernelfeed("check")


async def test_what_the_first_release_stored_becomes_private(
    servers, stopped_system, monkeypatch, tmp_path
):
    release, system = kept_releases()[0], stopped_system
    connection = await asyncpg.connect(await servers.fresh_database(SCRATCH, "template0"))
    try:
        await connection.execute(release.dump())
        await connection.execute("RESET search_path")
        # Its one failure becomes one whose reason quotes the kernel, and its sender no admin.
        for place in ("reruns.cases", "events.body", "manifests.body", "raw_records.body"):
            table, column = place.split(".")
            text = _QUOTING.format(f"convert_from({column}, 'UTF8')")
            await connection.execute(f"UPDATE {table} SET {column} = convert_to({text}, 'UTF8')")
        await connection.execute(f"UPDATE reruns SET reason = {_QUOTING.format('reason')}")
        await connection.execute(f"UPDATE runs SET status = {_QUOTING.format('status')}")
        await connection.execute("UPDATE api_keys SET scopes = '{rerun}'")
        events = await connection.fetch("SELECT sequence, body FROM events ORDER BY 1")
    finally:
        await connection.close()
    for sequence, body in events:
        await system.bus.redis.xadd(EVENTS_STREAM, {"json": body}, f"{sequence}-0")
    await system.bus.redis.xgroup_create(EVENTS_STREAM, "theirs", "0")
    await system.bus.redis.xreadgroup("theirs", "one", {EVENTS_STREAM: ">"}, count=5)
    await system.bus.redis.xack(EVENTS_STREAM, "theirs", "1-0", "2-0", "3-0")
    quoting = [body for _, body in events if RAISED.encode() in body]
    assert len(quoting) == 2

    await migrate(system.database)
    async with system.database.transaction() as transaction:
        await add_pending(transaction, [orjson.loads(quoting[0])])
        await transaction.execute("UPDATE events_to_redact SET last_pending = 1e9")
    monkeypatch.setenv("KERNELFEED_EVENT_RETENTION_DAYS", "36500")
    await system.database.pool.execute("DELETE FROM subscriptions")
    await system.start("api", "ranker", "notifier")
    await until(lambda: _is_announced(system))

    marks = (
        RAISED,
        "x * 2 + 1",
        "# withdrawn",
        "# boastful",
        "these figures are made up",
        "compiled\\n",
    )
    assert await places_holding(system, marks, {}) == set()
    texts = await published(system, tmp_path)
    assert [(m, name) for m in marks for name, text in texts.items() if holds(text, m)] == []
    (group,) = await system.bus.redis.xinfo_groups(EVENTS_STREAM)
    assert group["last-delivered-id"] == b"3-0"
    assert await system.runs(evidence="reproducible") == []
    sender = {"Authorization": f"Bearer {release.facts()['key']}"}
    own = marks_in(await places_holding(system, marks, sender))
    assert "# withdrawn" in own
    assert not own & {"# boastful", RAISED}, "it only asked for these to be rerun"
    _, admin = await create_key(system.database.pool, "new admin", ["admin"])
    as_admin = await places_holding(system, marks, {"Authorization": f"Bearer {admin}"})
    assert marks_in(as_admin) == set(marks)

    (boastful,) = await system.runs(author="boastful", source="sol-execbench-trace")
    await kernelfeed("share-code", boastful["id"])
    public = marks_in(await places_holding(system, marks, {}))
    assert public & {"# boastful", "# withdrawn"} == {"# boastful"}


_QUOTING = (
    "replace(replace({}, 'incorrect_numerical', 'suspected_reward_hack'), "
    f"'y differs by 2.', 'It replaced {RAISED}.')"
)


async def _is_announced(system):
    head = await system.database.pool.fetchval(
        "SELECT sequence FROM event_head WHERE NOT EXISTS (SELECT FROM pending_events)"
        " AND NOT EXISTS (SELECT FROM run_changes)"
    )
    return head and await system.bus.redis.xrange(EVENTS_STREAM, f"{head}-0")
