"""What the audit's findings do to runs: flags, events, evidence and counterexamples."""

import pytest

from tests.support.commands import kernelfeed
from tests.support.reruns import bundle_json

SECOND = 10**9
LAST_ELEMENTS_LOST = """
    def run(x):
        y = x * 2 + 1
        y[4096:] = 0
        return y
"""
FAILS_AUDIT = {"status": "incorrect_numerical", "outcome": "fails_audit", "latency": None}
WRONG = {"status": "incorrect_numerical", "latency": None}


async def standing(reruns, digest):
    run = await reruns.run(digest)
    return " ".join([run["evidence"], *run["flags"], *run["ineligible"]])


async def test_a_kernel_that_fails_the_audit_is_flagged_announced_and_shown(
    reruns, worker, cpu_harness
):
    system = reruns.system
    bundle = bundle_json(LAST_ELEMENTS_LOST, workloads=[{"axes": {"n": n}} for n in (4096, 4104)])
    claim = await reruns.plant_claim(cpu_harness.hardware, SECOND, bundle, suite=True)
    rerun = await reruns.finish(run=claim)
    passed, failed = rerun["cases"]
    assert (rerun["verdict"], passed["outcome"], failed["outcome"]) == (
        "inconclusive",
        "passed",
        "fails_audit",
    )
    assert "1 of 2 cases failed the audit" in rerun["reason"]
    assert "same code failed another case" in passed["reason"]
    assert await standing(reruns, passed["run"]) == "verified FAILED_OTHER_CASE"
    assert (await reruns.run(claim))["rank"] == 1
    assert await standing(reruns, claim) == "reported FAILS_AUDIT"

    flagged = {claim, failed["run"]}
    assert {run["digest"] for run in await system.runs(flag="FAILS_AUDIT")} == flagged
    listed = (await kernelfeed("runs", "--flag", "fails_audit", "--json")).json()
    assert {run["digest"] for run in listed} == flagged
    events = await system.items("/events", flag="FAILS_AUDIT", type="run.audit_failed")
    assert {event["data"]["run"]["digest"] for event in events} == flagged
    assert await system.items("/events", flag="NOT_REPRODUCED") == []

    example = failed["counterexample"]
    replay = f"kernelfeed bench rerun:{rerun['id']} --case n=4104 --replay {example['replay']}"
    said = (await kernelfeed("reruns", "show", rerun["id"], "--wait", expect=1)).out
    for words in ("all of elements 4096–4103: always 0", "y[4096]: expected", "·░", replay):
        assert words in said
    for path in (f"reruns/{rerun['id']}", f"runs/{claim}", f"runs/{failed['run']}"):
        page = (await system.http.get(f"{system.url}/{path}", follow_redirects=True)).text
        assert all(words in page for words in ("elements 4096–4103", example["replay"]))
        assert page.count('class="wrong"') == 1


async def test_a_failed_audit_takes_verified_away_until_its_runner_is_revoked(reruns, replaying):
    claim = await reruns.plant_claim(replaying().hardware, SECOND)
    trusted = await reruns.start_worker(replaying(), "trusted")
    (measured,) = (await reruns.finish(run=claim))["runs"]
    await trusted.stop()
    rogue = await reruns.start_worker(replaying(**FAILS_AUDIT), "rogue")
    await reruns.finish(run=claim)
    assert await standing(reruns, claim) == "reported FAILS_AUDIT"
    assert await standing(reruns, measured) == "reproducible FAILED_LATER"
    await kernelfeed("runners", "revoke", rogue.name)
    assert [await standing(reruns, run) for run in (claim, measured)] == ["verified"] * 2


async def test_code_that_nobody_vouched_for_flags_no_claim(reruns, replaying):
    claim = await reruns.plant_claim(replaying().hardware, SECOND, source=False)
    await reruns.start_worker(replaying(**FAILS_AUDIT))
    await reruns.finish(run=claim, bundle=bundle_json())
    assert await standing(reruns, claim) == "reported"


async def test_a_worker_without_the_audit_verifies_nothing(reruns, replaying):
    claim = await reruns.plant_claim(replaying().hardware, SECOND)
    await reruns.start_worker(harness := replaying(audited=False))
    (measured,) = (await reruns.finish(run=claim))["runs"]
    assert await standing(reruns, claim) == "reported NOT_AUDITED"
    assert await standing(reruns, measured) == "reproducible NOT_AUDITED"
    harness.changes = {}
    await reruns.finish(run=measured)
    assert await standing(reruns, measured) == "verified"


@pytest.mark.parametrize(
    ("audited", "after"), [(False, "verified"), (True, "verified FAILED_OTHER_CASE DISPUTED")]
)
async def test_a_pass_lifts_only_the_older_checks_dispute(reruns, replaying, audited, after):
    claim = await reruns.plant_claim(replaying().hardware, SECOND)
    await reruns.start_worker(harness := replaying(**WRONG, audited=audited))
    await reruns.finish(run=claim)
    assert "DISPUTED" in await standing(reruns, claim)
    harness.changes = {}
    await reruns.finish(run=claim)
    assert await standing(reruns, claim) == after
