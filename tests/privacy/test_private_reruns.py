"""A private rerun uses the team's workers, and is nobody's business but its sender's."""

from tests.support.commands import kernelfeed
from tests.support.reruns import HONEST, Reruns, bundle_json

PRIVATE_FIELDS = ("operation", "author", "bundle", "claim", "requestId", "progress", "log")


async def test_others_see_a_place_in_the_queue_and_then_nothing(system, reruns, replaying):
    sender, other = [Reruns(system, await system.key("rerun")) for _ in range(2)]
    harness, counts = replaying(held=True), (await system.get("/status"))["counts"]
    asked = await sender.ask(bundle=bundle_json(), private=True, id="mine")
    assert (asked["operation"], asked["requestId"], asked["private"]) == ("affine", "mine", True)
    (place,) = await system.items("/reruns")
    assert (place["state"], place["queuePosition"]) == ("queued", 1)
    assert [place[name] for name in PRIVATE_FIELDS] == [None] * len(PRIVATE_FIELDS)

    await reruns.start_worker(harness)
    await sender.until(asked, progress="At the gate")
    assert (await other.get(asked))["progress"] is None
    assert [worker["progress"] for worker in (await system.get("/status"))["workers"]] == [None]
    harness.gate.set()
    done = await sender.until(asked, state="finished")
    await system.idle()
    (case,) = done["cases"]
    assert (done["verdict"], done["runs"], case["run"]) == ("measured", [], None)
    assert case["measuredNs"] == done["measuredNs"] > 0
    assert await reruns.get(asked) == done
    assert (await system.http.get(f"/artifacts/{done['log']}", headers=sender.headers)).is_success

    for method, headers in (("GET", {}), ("GET", other.headers), ("DELETE", other.headers)):
        answer = await system.http.request(method, f"/reruns/{asked['id']}", headers=headers)
        assert answer.status_code == 404
    for path in ("/reruns", "/runs", "/operations", "/events"):
        assert await system.items(path) == []
    assert (await system.get("/status"))["counts"] == counts


async def test_it_judges_a_claim_for_its_sender_and_leaves_the_run_as_it_was(
    system, reruns, replaying
):
    harness = replaying()
    claim = await reruns.plant_claim(harness.hardware, 1)
    before, events = await reruns.run(claim), await system.events()
    await reruns.start_worker(harness)
    done = await reruns.finish(run=claim, private=True)
    assert (done["verdict"], done["claim"], done["claimedNs"]) == ("slower", before["id"], 1)
    assert (await reruns.run(claim), await system.events()) == (before, events)


async def test_it_is_never_joined_with_a_public_request_for_the_same_work(reruns):
    asked = [await reruns.ask(bundle=bundle_json(), private=p) for p in (True, False, True)]
    assert asked[0]["id"] == asked[2]["id"] != asked[1]["id"]


async def test_it_needs_a_key_and_cannot_share_its_code(reruns):
    await reruns.send({"id": "keyless", "bundle": bundle_json(), "private": True})
    (refusal,) = await reruns.answers("keyless")
    assert (refusal["code"], refusal["operation"]) == ("INVALID_REQUEST", None)
    both = await reruns.post(bundle=bundle_json(), private=True, shareCode=True)
    assert both.status_code == 422


async def test_two_reruns_are_compared_case_by_case(reruns, replaying, honest_measurement):
    harness, latency = replaying(), honest_measurement.cases[0].latency
    await reruns.start_worker(harness)

    async def taking(nanoseconds, *sizes):
        figures = {"median": nanoseconds, "confidence95": [nanoseconds - 50, nanoseconds + 50]}
        harness.changes = {"latency": latency.model_copy(update=figures)}
        cases = [{"axes": {"n": size}} for size in sizes]
        bundle = bundle_json(f"{HONEST}  # {nanoseconds}", workloads=cases)
        return (await reruns.finish(bundle=bundle, private=True))["id"]

    first, close, slow = (
        await taking(1000, 8, 16),
        await taking(1020, 8),
        await taking(2000, 16, 32),
    )
    cases = (await kernelfeed("compare", first, slow, "--json")).json()["cases"]
    assert [(case["name"], case["difference"]) for case in cases] == [
        ("n=8", None),
        ("n=16", "slower"),
        ("n=32", None),
    ]
    assert cases[1]["ratio"] == 2
    assert "no difference found" in (await kernelfeed("compare", first, close)).out

    other = await reruns.finish(bundle=bundle_json(definition={"name": "other"}), private=True)
    unlike = (await kernelfeed("compare", first, other["id"], "--json")).json()
    assert (unlike["comparable"], unlike["mismatch"]) == (False, "operation")
    assert {case["ratio"] for case in unlike["cases"]} == {None}
