"""Several keys share the queue. What it shows is held to the order in which jobs really start."""

import asyncio
from itertools import count

import pytest

from kernelfeed.infra.api_keys import create_key, revoke_key
from kernelfeed.models.reruns import RerunRequest
from kernelfeed.reruns import submit
from tests.support.commands import kernelfeed
from tests.support.reruns import Reruns, bundle_json
from tests.support.waiting import until

_sizes = count(1)


def fresh():
    return bundle_json(workloads=[{"axes": {"n": next(_sizes)}}])


async def person(reruns, name):
    _, secret = await create_key(reruns.system.database.pool, name, ["rerun"])
    return Reruns(reruns.system, {"Authorization": f"Bearer {secret}"})


@pytest.fixture
def busy_worker(reruns, replaying):
    """Starts a worker of some kind, and holds it on a first job."""

    async def start(product=None):
        harness = replaying(held=True)
        if product:
            harness.hardware, harness.device = product, "cuda:0"
        await reruns.start_worker(harness)
        first = await reruns.ask(bundle=fresh(), hardware=product or "cpu")
        await reruns.until(first, progress="At the gate")
        return harness

    return start


async def places_of(reruns):
    return {
        r["id"]: r["queuePosition"] for r in await reruns.system.items("/reruns", state="queued")
    }


async def step_through(reruns, harnesses):
    """End the workers' jobs in rotation. Gives the ids in the order in which they started."""
    started = []

    async def running_on(harness):
        workers = (await reruns.system.get("/status"))["workers"]
        return next(w["rerun"] for w in workers if w["hardware"] == harness.hardware)

    for harness in harnesses:
        before = await running_on(harness)
        await reruns.system.http.delete(f"/reruns/{before}", headers=reruns.headers)

        async def next_job(harness=harness, before=before):
            return (now := await running_on(harness)) != before and now

        started.append(await until(next_job))
    return started


async def test_places_are_the_order_in_which_jobs_start_on_workers_of_several_kinds(
    reruns, busy_worker
):
    ann, bob, system = await person(reruns, "ann"), await person(reruns, "bob"), reruns.system
    cpu, b200, l4 = [await busy_worker(kind) for kind in (None, "NVIDIA B200", "NVIDIA L4")]
    automatic = await submit.enqueue(
        system.database,
        system.bus,
        RerunRequest(bundle=fresh(), hardware="cpu", priority=100),
        submit.Requester("a schedule", automatic=True),
        submit.SubmitSettings.load(),
    )
    asked = {"automatic": str(automatic.id)}
    for name, sender, hardware, priority in [
        ("nowhere", ann, "H100", 0),
        ("ann 1", ann, "cpu", 0),
        ("bob 1", bob, "cpu", 100),
        ("bob 2", bob, cpu.hardware, 100),
        ("bob 3", bob, "cpu", 100),
        ("ann 2", ann, "cpu", 0),
        ("urgent", reruns, "cpu", 1),
        ("bob b200", bob, "b200", 0),
        ("bob b200 too", bob, "NVIDIA B200", 0),
        ("ann b200", ann, "B200", -9),
        ("bob l4", bob, "l4", 0),
    ]:
        asked[name] = (await sender.ask(bundle=fresh(), hardware=hardware, priority=priority))["id"]
    places = await places_of(reruns)
    assert places[asked["nowhere"]] == 1
    for harness, names in {
        cpu: ["urgent", "ann 1", "bob 1", "ann 2", "bob 2", "bob 3", "automatic"],
        b200: ["bob b200", "ann b200", "bob b200 too"],
        l4: ["bob l4"],
    }.items():
        started = await step_through(reruns, [harness] * len(names))
        assert started == [asked[name] for name in names]
        assert [places[each] for each in started] == list(range(1, len(names) + 1))


async def test_places_hold_where_kinds_of_worker_share_reruns(reruns, busy_worker):
    ann, bob = await person(reruns, "ann"), await person(reruns, "bob")
    cpu, b200 = await busy_worker(), await busy_worker("NVIDIA B200")
    await ann.ask(bundle=fresh(), hardware="H100")
    for sender in (ann, ann, ann, ann, bob, bob):
        await sender.ask(bundle=fresh())
    places = await places_of(reruns)
    started = await step_through(reruns, [b200, b200, cpu, b200, cpu, cpu])
    assert [places[each] for each in started] == [1, 2, 3, 4, 5, 6]


async def test_a_worker_that_comes_later_starts_with_place_one(reruns, replaying):
    """Its stream holds only the reruns that name its product, until the next sweep."""
    first, second = [await reruns.ask(bundle=fresh(), hardware=name) for name in ("gpu", "B200")]
    assert await places_of(reruns) == {first["id"]: 1, second["id"]: 2}
    await until(lambda: reruns.system.bus.redis.xlen("kernelfeed:jobs:nvidia-b200"))
    await reruns.system.stop("scheduler")
    harness = replaying(held=True)
    harness.hardware, harness.device = "NVIDIA B200", "cuda:0"
    await reruns.start_worker(harness)
    await until(lambda: reruns.system.bus.redis.xlen("kernelfeed:results"))
    await reruns.system.start("scheduler")
    await until(lambda: harness.started)
    assert await places_of(reruns) == {second["id"]: 1}


async def test_a_wait_has_an_estimate_or_the_reason_that_it_has_none(reruns, busy_worker):
    pool = reruns.system.database.pool

    async def wait_of(rerun):
        now = await reruns.get(rerun)
        return now["estimatedWaitSeconds"] or now["noEstimateReason"]

    harness = await busy_worker()
    assert "No worker" in await wait_of(await reruns.ask(bundle=fresh(), hardware="H100"))
    early = await reruns.ask(bundle=fresh())
    assert "No rerun has finished" in await wait_of(early)
    harness.gate.set()
    await reruns.until(early, state="finished")
    harness.gate.clear()
    await pool.execute("UPDATE reruns SET started_at = finished_at - interval '1 hour'")
    running, *waiting = [await reruns.ask(bundle=fresh()) for _ in range(3)]
    await reruns.until(running, state="running")
    assert [round(await wait_of(each) / 3600, 1) for each in waiting] == [1, 2]
    shown = (await kernelfeed("reruns", "show", waiting[1]["id"])).out
    assert "It should start in about 2 h." in shown
    assert f"{reruns.system.url}/reruns/{waiting[1]['id']}" in shown
    overdue = "UPDATE reruns SET started_at = now() - interval '4 hours' WHERE id = $1"
    await pool.execute(overdue, running["id"])
    assert round(await wait_of(waiting[0]) / 3600, 1) == 3
    await reruns.system.stop("scheduler")
    await pool.execute("UPDATE attached_workers SET sweep_due = now()")
    assert "No scheduler" in await wait_of(waiting[0])


async def test_each_key_has_a_limit_of_its_own(reruns, monkeypatch):
    monkeypatch.setenv("KERNELFEED_MAX_QUEUED_PER_KEY", "2")
    await reruns.system.stop("api")
    await reruns.system.start("api")
    ann = await person(reruns, "ann")
    answers = await asyncio.gather(*(ann.post(bundle=fresh()) for _ in range(4)))
    assert sorted(answer.status_code for answer in answers) == [202, 202, 429, 429]
    refusal = max(answers, key=lambda answer: answer.status_code).json()
    assert (refusal["code"], refusal["detail"][:17]) == ("QUEUE_FULL", "2 of your reruns ")
    await reruns.ask(bundle=fresh())


async def test_two_keys_that_send_one_bundle_have_a_rerun_each(reruns):
    ann, bob, bundle = await person(reruns, "ann"), await person(reruns, "bob"), fresh()
    hers, his = await ann.ask(bundle=bundle), await bob.ask(bundle=bundle)
    assert hers["solution"] == bundle["solution"]["name"]
    assert hers["solution"] in (await kernelfeed("reruns")).out
    await reruns.system.http.delete(f"/reruns/{hers['id']}", headers=ann.headers)
    assert (await bob.ask(bundle=bundle))["id"] == his["id"] != hers["id"]
    cancelled = await reruns.system.http.delete(f"/reruns/{his['id']}", headers=bob.headers)
    assert cancelled.json()["state"] == "cancelled"


async def test_revoking_a_key_cancels_its_reruns_and_no_others(reruns, replaying):
    ann, pool = await person(reruns, "ann"), reruns.system.database.pool
    await reruns.start_worker(harness := replaying(held=True))
    running, waiting = [await ann.ask(bundle=fresh()) for _ in range(2)]
    await reruns.until(running, progress="At the gate")
    others = await reruns.ask(bundle=fresh())
    assert "cancelled 2 reruns" in (await kernelfeed("keys", "revoke", "ann")).out
    for rerun in (running, waiting):
        assert (await reruns.get(rerun))["reason"] == "Its key was revoked."
    await until(lambda: harness.stopped)
    harness.gate.set()
    await reruns.until(others, state="finished")
    assert (len(await reruns.system.runs()), await reruns.story(waiting)) == (
        1,
        ["queued", "finished"],
    )

    # As a release that cancelled nothing left it.
    key, secret = await create_key(pool, "bob", ["rerun"])
    bob = Reruns(reruns.system, {"Authorization": f"Bearer {secret}"})
    left = await bob.ask(bundle=fresh(), hardware="H100")
    await revoke_key(pool, key.id)
    await reruns.until(left, state="cancelled")
