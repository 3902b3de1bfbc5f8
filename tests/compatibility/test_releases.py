"""What any release stored opens, whole, in this one."""

from itertools import pairwise

import asyncpg
import pytest
from standardwebhooks import Webhook

from kernelfeed.infra.encryption import Encryption
from kernelfeed.infra.schema import MIGRATIONS, migrate
from kernelfeed.infra.settings import Settings
from tests.compatibility.answers import api_answers, command_answers, unaudited, without_additions
from tests.compatibility.releases import kept_releases
from tests.compatibility.runner import key_of, working
from tests.support import sol
from tests.support.commands import kernelfeed
from tests.support.imports import catalog_as_seen, has_scheduler, imported
from tests.support.reruns import Reruns, register
from tests.support.servers import SCRATCH
from tests.support.waiting import until

every_release = pytest.mark.parametrize("release", kept_releases(), ids=lambda r: r.folder.name)


@pytest.fixture
async def restored(release, servers, stopped_system, monkeypatch):
    """Migrated, and served by the api alone, which changes nothing."""
    connection = await asyncpg.connect(await servers.fresh_database(SCRATCH, "template0"))
    try:
        await connection.execute(release.dump())
    finally:
        await connection.close()
    await migrate(stopped_system.database)
    monkeypatch.setenv("KERNELFEED_WEBHOOK_ALLOW", "127.0.0.1")
    # However old the dump has become.
    monkeypatch.setenv("KERNELFEED_EVENT_RETENTION_DAYS", "36500")
    await stopped_system.start("api")
    stopped_system.http.headers["Authorization"] = f"Bearer {release.facts()['key']}"
    return stopped_system


async def share_what_was_public(release, system):
    """The changelog's step, for a release in which all code was."""
    if "_private_code'" not in release.dump():
        for source in {run["source"] for run in await system.runs()}:
            await kernelfeed("share-code", "--source", source)


def before_the_audit(release):
    return "_audits'" not in release.dump()


def knows_a_restore(release):
    return "_restores'" in release.dump()


def test_the_present_schema_is_kept():
    dumps = "".join(release.dump() for release in kept_releases())
    unkept = [file.name for file in MIGRATIONS.glob("*.sql") if f"'{file.stem}'" not in dumps]
    assert unkept == [], "run `python -m tests.compatibility.keep --version NEW`"


def test_a_later_answer_may_only_add_fields():
    then = {"items": [{"rank": 1, "flags": []}]}
    assert without_additions({"items": [{"rank": 1, "flags": [], "new": 0}]}, then) == then
    for items in ([], [{"rank": 1}], [{"rank": 2, "flags": []}], [{"rank": 1, "flags": ["X"]}]):
        assert without_additions({"items": items}, then) != then


@every_release
async def test_a_dump_reads_back_as_it_did(release, restored):
    facts = release.facts()
    await kernelfeed("check")
    await share_what_was_public(release, restored)
    now = await api_answers(restored, facts["api"]) | await command_answers(facts["commands"])
    for asked, answer in (facts["api"] | facts["commands"]).items():
        answer = unaudited(answer) if before_the_audit(release) else answer
        assert without_additions(now[asked], answer) == answer, asked
    (credited, *_) = await restored.runs(source="bench")
    assert "By Bench" in (await restored.http.get(f"{restored.url}/runs/{credited['id']}")).text
    on_b200 = [
        e for e in await restored.events() if "B200" in e["data"].get("run", {}).get("gpu", "")
    ]
    assert on_b200
    assert await restored.items("/events", gpu="nvidia_b200", type="run.*") == on_b200
    waiting = await restored.get(f"/reruns/{facts['waiting']}")
    assert waiting["solution"] == facts["request"]["bundle"]["solution"]["name"]
    revoked = {"Authorization": f"Bearer {facts['revokedKey']}"}
    assert (await restored.http.get("/subscriptions", headers=revoked)).status_code == 401


@every_release
async def test_the_services_go_on_from_a_dump(release, restored, leaderboard, receiver, tmp_path):
    facts, system, reruns = release.facts(), restored, Reruns(restored, {})
    # The port that its webhooks name is not ours any more.
    for hook in await system.items("/subscriptions"):
        url = Encryption(Settings()).encrypt(hook["url"].replace(facts["receiver"], receiver.url))
        moved = "UPDATE subscriptions SET url = $2 WHERE id = $1"
        await system.database.pool.execute(moved, hook["id"], url)
    before = await system.events()
    await system.start("normalizer", "ranker", "notifier", "scheduler")
    await system.idle()
    undone = {(e["type"], e["subject"]) for e in (await system.events())[len(before) :]}
    restores = [("kernelfeed.catalog.restored", "catalog")] if knows_a_restore(release) else []
    assert undone == {
        ("kernelfeed.run.retracted", facts["unannounced"]),
        ("kernelfeed.rerun.queued", facts["waiting"]),
        *restores,
    }

    catalog, leaderboard.kernels[1] = await system.runs(), facts["kernel"]
    leaderboard.show(*facts["rows"])
    await system.scrape(leaderboard)
    (tmp_path / "results.jsonl").write_text(facts["file"])
    assert (await imported(tmp_path / "results.jsonl"))["published"] == 0
    assert (await reruns.ask(**facts["request"]))["id"] == facts["waiting"]
    assert await system.runs() == catalog

    old = await system.run_of(5)
    leaderboard.show(sol.row(5, 0.003), *(row for row in facts["rows"] if row["id"] != 5))
    await system.scrape(leaderboard)
    new = await system.run_of(5)
    assert (new["supersedes"], new["comparisonKey"]) == (old["id"], old["comparisonKey"])
    assert new["rank"] < old["rank"]
    async with working("first"):
        finished = await reruns.until({"id": facts["waiting"]}, state="finished")
    assert (await reruns.run(finished["runs"][0]))["evidence"] == "verified"

    await system.idle()
    events = await system.events()
    after_a_gap = [b for a, b in pairwise(events) if int(b["sequence"]) != int(a["sequence"]) + 1]
    assert int(events[0]["sequence"]) == 1
    assert [(event["type"], event["subject"]) for event in after_a_gap] == restores
    superseded = {event["id"] for event in await system.events("run.superseded")}
    await until(lambda: set(receiver.ids("failing")) == superseded)
    for delivery in receiver.received["failing"]:
        Webhook(facts["secrets"]["failing"]).verify(delivery.body, delivery.headers)
    assert receiver.received["gone"] == []
    await kernelfeed("check")


@every_release
async def test_an_export_gives_the_same_digests_ranks_and_evidence(release, system):
    facts = release.facts()
    for name, operator in facts["runners"].items():
        await register(system.database, name, operator, key_of(name))
    await system.start("scheduler")
    await until(lambda: has_scheduler(system))
    assert (await imported(release.export))["faults"] == []
    await share_what_was_public(release, system)
    now = await catalog_as_seen(system)
    then = unaudited(facts["exported"]) if before_the_audit(release) else facts["exported"]
    assert now.keys() == then.keys()
    assert without_additions(now, then) == then


@pytest.mark.parametrize("release", kept_releases()[:1], ids=lambda r: r.folder.name)
async def test_one_command_audits_what_the_older_check_judged(release, restored, monkeypatch):
    async def standing(**filters):
        runs = await restored.runs(**filters)
        return {run["id"]: (run["evidence"], run["ineligible"]) for run in runs}

    doubted = await standing(flag="NOT_AUDITED")
    assert {evidence for evidence, _ in doubted.values()} == {"reported"}
    assert await restored.runs(evidence="verified") == []
    monkeypatch.setenv("KERNELFEED_API_KEY", release.facts()["key"])
    await restored.start("normalizer", "ranker", "notifier", "scheduler")
    queued = (await kernelfeed("reruns", "audit", "--json")).json()
    assert {rerun["claim"] for rerun in queued} == set(doubted)
    async with working("first"):
        for rerun in queued:
            await Reruns(restored, {}).until(rerun, state="finished")
    await restored.idle()
    assert await restored.runs(flag="NOT_AUDITED") == []
    now = await standing()
    for run, (_, unranked) in doubted.items():
        assert (now[run][0] in ("verified", "replicated")) == (unranked == [])
    assert "No run is waiting" in (await kernelfeed("reruns", "audit")).out
