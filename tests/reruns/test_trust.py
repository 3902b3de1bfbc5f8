"""Whose word counts, and what it counts for."""

import json
import shutil
import stat
from uuid import uuid4

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from kernelfeed.examples import EXAMPLES
from kernelfeed.infra import dead_letters, outbox
from kernelfeed.reruns.messages import RESULTS, Result
from kernelfeed.reruns.results import export_signed_results, restore_signed_results
from kernelfeed.reruns.runners import revoke_runner
from kernelfeed.reruns.signing import Signed, sign
from kernelfeed.reruns.store import changing_reruns, reruns_of_run
from tests.support.commands import kernelfeed
from tests.support.reruns import WRONG, bundle_json, register
from tests.support.waiting import until

SECOND = 10**9


async def exported(database):
    async with database.transaction() as snapshot:
        return [row async for row in export_signed_results(snapshot, whole=True)]


async def causes(database):
    letters = await dead_letters.listed(database.pool, replayed=False, limit=100)
    return [letter.cause for letter in reversed(letters)]


async def revoke(reruns, worker):
    async with changing_reruns(reruns.system.database, reruns.system.bus) as transaction:
        await revoke_runner(transaction, worker.name)


async def test_a_result_that_is_not_what_its_holder_signed_changes_nothing(
    reruns, replaying, database, bus
):
    worker = await reruns.start_worker(harness := replaying())
    await reruns.finish(bundle=bundle_json())
    genuine = Signed(**(await exported(database))[0]["signed"])
    harness.gate.clear()
    asked = await reruns.until(await reruns.ask(bundle=bundle_json()), progress="At the gate")
    lease = await database.pool.fetchval("SELECT lease FROM reruns WHERE state = 'running'")
    old = Result.model_validate_json(genuine.payload)
    aimed = Result(**dict(old) | {"rerun_id": asked["id"], "lease": lease})
    colleague = await register(database, "colleague", "acme")
    revoked = await register(database, "revoked", "acme")
    await kernelfeed("runners", "revoke", "revoked")
    before = await reruns.system.runs(), await reruns.system.events()

    attempts = {
        "malformed": aimed,
        "altered": genuine.model_copy(update={"payload": aimed.model_dump_json()}),
        "replay": genuine,
        "not a registered": sign(Ed25519PrivateKey.generate(), aimed),
        "revoked": sign(revoked, aimed),
        "no attempt that this runner holds": sign(colleague, aimed),
        "no attempt": sign(worker.key, aimed.model_copy(update={"lease": uuid4()})),
    }
    for message in attempts.values():
        await bus.publish(RESULTS, message)
    await reruns.system.idle()
    for words, cause in zip(attempts, await causes(database), strict=True):
        assert words in cause
    assert (await reruns.system.runs(), await reruns.system.events()) == before
    assert await reruns.get(asked) == asked
    harness.gate.set()
    assert (await reruns.until(asked, state="finished"))["attempts"] == 1


async def test_a_bundle_is_only_related_to_a_run_until_an_admin_vouches_for_it(
    reruns, replaying, database
):
    await reruns.start_worker(harness := replaying())
    suite = bundle_json(workloads=[{"axes": {"n": 8}}, {"axes": {"n": 64}}])
    run = await reruns.plant_claim(harness.hardware, SECOND, suite, source=False, suite=True)
    half = suite | {"workloads": suite["workloads"][:1]}
    assert (await reruns.post(run=run, bundle=half)).json()["code"] == "CASES_MISMATCH"

    related = await reruns.finish(run=run, bundle=suite)
    assert (related["verdict"], (await reruns.run(run))["evidence"]) == ("inconclusive", "reported")
    assert (await reruns.post(run=run)).json()["code"] == "NO_SOURCE"
    vouched = await reruns.finish(run=run, bundle=suite, asSource=True)
    again = await reruns.finish(run=run)
    assert (vouched["verdict"], again["verdict"]) == ("confirmed", "confirmed")
    assert (await reruns.run(run))["evidence"] == "verified"
    assert len(await reruns_of_run(database.pool, related["claim"])) == 3

    one_case = await reruns.finish(run=again["runs"][1])
    assert [case["name"] for case in one_case["cases"]] == ["n=64"]
    found = await reruns_of_run(database.pool, one_case["claim"])
    assert [str(rerun.id) for rerun in found] == [one_case["id"], again["id"]]


async def test_a_false_reference_cannot_dispute_an_honest_run(reruns, replaying):
    await reruns.start_worker(harness := replaying(status="incorrect_numerical", latency=None))
    run = await reruns.plant_claim(harness.hardware, SECOND)
    framed = await reruns.finish(run=run, bundle=bundle_json(reference="return x"))
    assert (framed["verdict"], (await reruns.run(run))["rank"]) == ("inconclusive", 1)


async def test_revoking_a_runner_withdraws_all_that_it_said_and_no_more(reruns, replaying):
    here = replaying().hardware
    once, twice, boast = [await reruns.plant_claim(here, ns) for ns in (SECOND, SECOND + 1, 100)]
    wrong = await reruns.plant_claim(here, SECOND, bundle_json(WRONG))
    trusted = await reruns.start_worker(replaying(), "trusted")
    await reruns.finish(run=twice)
    await trusted.stop()
    rogue = await reruns.start_worker(harness := replaying(), "rogue")
    said = [await reruns.finish(run=run) for run in (once, twice, boast)]
    harness.changes = {"status": "incorrect_numerical", "latency": None}
    await reruns.finish(run=wrong)

    async def standing():
        runs = [await reruns.run(run) for run in (once, twice, boast, wrong, said[0]["runs"][0])]
        return [" ".join([run["evidence"], *run["flags"], *run["ineligible"]]) for run in runs]

    assert await standing() == [
        "verified",
        "replicated",
        "reported NOT_REPRODUCED",
        "reported DISPUTED",
        "verified",
    ]
    harness.gate.clear()
    in_hand = await reruns.until(await reruns.ask(run=once), progress="At the gate")
    await kernelfeed("runners", "revoke", rogue.name)
    assert await standing() == [
        "reported",
        "verified",
        "reported",
        "reported",
        "reproducible RETRACTED",
    ]
    assert (await reruns.get(said[0]))["withdrawn"]
    assert (await reruns.get(in_hand))["state"] == "queued"
    await until(lambda: harness.stopped)
    await reruns.system.idle()
    await kernelfeed("check")


async def test_a_runner_revoked_while_its_result_is_published_verifies_nothing(reruns, replaying):
    worker = await reruns.start_worker(harness := replaying())
    run = await reruns.plant_claim(harness.hardware, SECOND)
    await reruns.system.stop("normalizer")
    asked = await reruns.until(await reruns.ask(run=run), progress="Publishing its runs")
    await revoke(reruns, worker)
    await reruns.system.start("normalizer")
    finished = await reruns.until(asked, state="finished")
    assert (finished["verdict"], (await reruns.run(run))["evidence"]) == (
        "inconclusive",
        "reported",
    )
    assert (await reruns.run(finished["runs"][0]))["ineligible"] == ["RETRACTED"]


async def test_an_exported_result_counts_where_its_runner_is_registered(
    reruns, replaying, database, bus
):
    worker = await reruns.start_worker(harness := replaying())
    run = await reruns.plant_claim(harness.hardware, SECOND)
    original = await reruns.finish(run=run)
    await worker.stop()
    rows = json.loads(json.dumps(await exported(database)))
    await database.pool.execute(
        "TRUNCATE runners, vouches, audits, run_bundles, artifacts, runs, raw_records, groups"
        " CASCADE"
    )

    await restore_signed_results(bus, rows)
    await reruns.system.idle()
    assert await reruns.system.runs() == []
    await register(database, "theirs", "acme", worker.key)
    await restore_signed_results(bus, [rows[0] | {"bundle": rows[0]["bundle"] + " "}])
    await reruns.system.idle()
    unknown, altered = await causes(database)
    assert ("not a registered" in unknown, "not the one that was signed" in altered) == (True, True)

    await dead_letters.replay(database, min(await dead_letters.open_ids(database.pool)))
    await outbox.relay(database, bus)
    await restore_signed_results(bus, rows)
    await reruns.system.idle()
    await reruns.plant_claim(harness.hardware, SECOND, source=False)
    restored = await reruns.get(original)
    assert (restored["verdict"], restored["cases"]) == ("confirmed", original["cases"])
    assert [each["evidence"] for each in await reruns.system.runs()] == ["verified"] * 2


async def test_runners_are_made_and_registered_idempotently(settings, tmp_path):
    file = tmp_path / "keys" / "runner.key"
    public = (await kernelfeed("runners", "keygen", file)).out.strip()
    assert (await kernelfeed("runners", "keygen", file)).out.strip() == public
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    async def add(name, operator, key, **options):
        arguments = (name, "--operator", operator, "--public-key", key)
        return await kernelfeed("runners", "add", *arguments, **options)

    await add("box", "Acme", public)
    await add("box", " acme", public.upper())
    assert "of Acme" in (await add("box", "Other", public, expect=1)).err
    assert "64 hex digits" in (await add("box", "Acme", "nonsense", expect=2)).err
    assert [r["publicKey"] for r in (await kernelfeed("runners", "--json")).json()] == [public]


async def test_an_imported_trace_is_rerun_from_its_own_bundle(reruns, replaying, tmp_path):
    await reruns.start_worker(harness := replaying())
    problem = shutil.copytree(EXAMPLES / "rmsnorm", tmp_path / "problem")
    trace = {
        "definition": "example_rmsnorm",
        "solution": "rmsnorm_fast",
        "workload": json.loads((problem / "workload.jsonl").read_text().splitlines()[1]),
        "evaluation": {
            "status": "PASSED",
            "environment": {"hardware": harness.hardware, "libs": {}},
            "timestamp": "2026-05-01T00:00:00",
            "performance": {"latency_ms": 1000},
        },
    }
    (problem / "traces.jsonl").write_text(json.dumps(trace))
    await kernelfeed("import", problem, "--wait")
    (run,) = await reruns.system.runs()
    rerun = await reruns.finish(run=run["id"])
    assert [(c["name"], c["claimedNs"]) for c in rerun["cases"]] == [("rows=128", SECOND)]
    assert (await reruns.run(run["id"]))["evidence"] == "verified"
