"""What is accepted and what is refused. No worker is attached."""

import asyncio
import json
from copy import deepcopy

from kernelfeed.infra.delivery import Entry
from kernelfeed.reruns.requests import MAX_REQUEST_BYTES
from kernelfeed_scheduler import requests
from kernelfeed_scheduler.context import Context, SchedulerSettings
from tests.support.commands import kernelfeed
from tests.support.reruns import WRONG, bundle_json
from tests.support.waiting import until

BUNDLE = bundle_json()
B200 = "NVIDIA B200"


def changed(*path, to):
    bundle = node = deepcopy(BUNDLE)
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = to
    return bundle


def sized(n):
    return bundle_json(workloads=[{"axes": {"n": n}}])


async def test_all_three_ways_in_refuse_alike(reruns, tmp_path):
    no_source = await reruns.plant_claim(B200, 1000, source=False)
    source = ("solution", "sources", 0)
    refused = [
        ("INVALID_REQUEST", {"bundle": changed("workloads", to=[{"axes": "big"}])}),
        ("TOO_LARGE", {"bundle": changed(*source, "content", to="#" * MAX_REQUEST_BYTES)}),
        ("UNKNOWN_LANGUAGE", {"bundle": changed("solution", "spec", "languages", to=["cobol"])}),
        ("BAD_PATH", {"bundle": changed(*source, "path", to="../kernel.py")}),
        ("NO_SOURCE", {"run": no_source}),
        ("CASES_MISMATCH", {"run": no_source, "bundle": sized(7)}),
    ]

    async def by_every_way(code, request):
        problem = (await reruns.post(**request)).json()
        await reruns.send({"id": code} | request)
        (rejected,) = await reruns.answers(code)
        arguments = [request["run"]] if "run" in request else []
        if "bundle" in request:
            (file := tmp_path / f"{code}.json").write_text(json.dumps(request["bundle"]))
            arguments += ["--bundle", file]
        done = await kernelfeed("rerun", *arguments, expect=1)
        assert (problem["code"], rejected["code"], rejected["state"]) == (code, code, "rejected")
        assert rejected["reason"] == problem["detail"]
        assert done.err == f"{code}: {problem['detail']}\n"

    await asyncio.gather(*(by_every_way(*each) for each in refused))
    assert {rerun["state"] for rerun in await reruns.system.items("/reruns")} == {"rejected"}


async def test_odd_requests_get_a_code_and_never_a_500(reruns):
    run = await reruns.plant_claim(B200, 1000, source=False)
    renamed = changed("definition", "outputs", to={"z": {"shape": ["n"], "dtype": "float32"}})
    for code, request in [
        ("INVALID_REQUEST", {}),
        ("INVALID_REQUEST", {"run": run, "priority": 101}),
        ("INVALID_REQUEST", {"run": run, "hardwear": "cpu"}),
        ("INVALID_REQUEST", {"bundle": BUNDLE, "hardware": "?"}),
        ("INVALID_REQUEST", {"bundle": BUNDLE, "asSource": True}),
        ("RUN_NOT_FOUND", {"run": "\0"}),
        ("SIGNATURE_MISMATCH", {"run": run, "bundle": renamed}),
        ("INVALID_BUNDLE", {"bundle": changed("workloads", 0, "axes", "unused", to=10**30)}),
        ("INVALID_BUNDLE", {"bundle": changed("definition", "axes", "é", to={"type": "var"})}),
    ]:
        assert (await reruns.post(**request)).json()["code"] == code, request
    odd = await reruns.ask(bundle=changed("solution", "author", to="a\0b"), hardware="x\0")
    assert (odd["author"], odd["hardware"]) == ("a\ufffdb", "x\ufffd")


async def test_a_broken_entry_is_answered_to_its_sender_where_it_names_one(reruns):
    await reruns.send(b'{"id": "cut-off", "bundle": {"defin')
    await reruns.send(b"\xff" * 9)
    await reruns.send(b'{"id": 7, "run": []}')
    await reruns.system.bus.redis.xadd("kernelfeed:rerun-requests", {"body": '{"id": "field"}'})
    await reruns.send(json.dumps({"id": "windows", "bundle": BUNDLE}).encode("utf-16"))
    for request_id in ("cut-off", None, "7", "field"):
        assert [r["code"] for r in await reruns.answers(request_id)] == ["INVALID_REQUEST"]
    assert [r["state"] for r in await reruns.answers("windows")] == ["queued"]


async def test_an_entry_that_is_delivered_twice_is_answered_once(reruns, database, bus):
    context = Context(SchedulerSettings.load(), database, bus)
    for name, request in (("good", {"bundle": BUNDLE}), ("bad", {})):
        entry = Entry(b"1-1", json.dumps({"id": name} | request).encode(), None)
        for _ in range(2):
            await requests.handle_unread(context, "kernelfeed:rerun-requests", entry, "")
        await reruns.system.idle()
        assert len(await reruns.answers(name)) == 1


async def test_a_repeat_gives_the_same_rerun(reruns):
    async def keyed(bundle):
        headers = reruns.headers | {"Idempotency-Key": "once"}
        return (
            await reruns.system.http.post("/reruns", json={"bundle": bundle}, headers=headers)
        ).json()

    first, *others = await asyncio.gather(
        keyed(BUNDLE), *(reruns.ask(bundle=BUNDLE) for _ in "abc")
    )
    assert {other["id"] for other in others} == {first["id"]}
    assert (await reruns.ask(bundle=BUNDLE, priority=5))["priority"] == 5
    await kernelfeed("reruns", "cancel", first["id"])
    assert (await keyed(BUNDLE))["state"] == "cancelled"
    assert (await keyed(bundle_json(WRONG)))["code"] == "IDEMPOTENCY_CONFLICT"
    assert (await reruns.ask(bundle=BUNDLE))["id"] != first["id"]
    assert await reruns.story(first) == ["queued", "finished"]


async def test_keys_decide_who_may_ask_vouch_and_cancel(reruns):
    system, run = reruns.system, await reruns.plant_claim(B200, 1000, source=False)
    owner, other = await system.key("rerun", rate_limit=3), await system.key("rerun")

    async def post(headers, **request):
        return await system.http.post("/reruns", json={"bundle": BUNDLE} | request, headers=headers)

    assert (await post({})).json()["code"] == "MISSING_KEY"
    assert (await post(await system.key("subscribe", "attest"))).json()["code"] == "MISSING_SCOPE"
    assert (await post(owner, run=run, asSource=True)).json()["code"] == "MISSING_SCOPE"
    await reruns.send({"id": "vouch", "run": run, "bundle": BUNDLE, "asSource": True})
    assert (await reruns.answers("vouch"))[0]["code"] == "MISSING_SCOPE"

    place = (await post(owner)).headers["Location"].removeprefix("/api/v1")
    assert (await system.http.delete(place)).json()["code"] == "MISSING_KEY"
    assert (await system.http.delete(place, headers=other)).json()["code"] == "NOT_OWNER"
    assert (await system.http.delete(place, headers=owner)).json()["state"] == "cancelled"
    limited = await post(owner)
    assert (limited.status_code, limited.json()["code"]) == (429, "RATE_LIMITED")
    assert (await system.http.get("/reruns/nonsense")).json()["code"] == "RERUN_NOT_FOUND"


async def test_a_full_queue_refuses_more(reruns, monkeypatch):
    monkeypatch.setenv("KERNELFEED_MAX_QUEUED_RERUNS", "1")
    await reruns.system.stop("api")
    await reruns.system.start("api")
    await reruns.ask(bundle=sized(1))
    refused = await reruns.post(bundle=sized(2))
    assert (refused.status_code, refused.json()["code"]) == (429, "QUEUE_FULL")
    assert (await reruns.post(bundle=sized(1))).status_code == 202


async def test_a_rerun_without_a_worker_says_so_and_shows_in_redis_even_after_a_flush(reruns):
    redis = reruns.system.bus.redis
    asked = [await reruns.ask(bundle=sized(n), hardware="b200", priority=n % 2) for n in (2, 4, 5)]
    await reruns.ask(bundle=BUNDLE, hardware="cpu")
    assert [(await reruns.get(rerun))["queuePosition"] for rerun in asked] == [2, 3, 1]
    assert asked[0]["reason"] == "No worker with b200 is attached. It waits until one is."

    async def dispatched_in_order():
        entries = await redis.xrange("kernelfeed:jobs:nvidia-b200")
        ids = [json.loads(fields[b"json"])["rerunId"] for _, fields in entries]
        return ids == [asked[n]["id"] for n in (2, 0, 1)]

    await until(dispatched_in_order)
    await redis.flushall()
    await until(dispatched_in_order)
    await reruns.system.idle()
    status = await reruns.system.get("/status")
    queues = {queue["hardware"]: (queue["queued"], queue["workers"]) for queue in status["reruns"]}
    assert (status["idle"], queues) == (True, {"nvidia-b200": (3, 0), "cpu": (1, 0)})

    for rerun in await reruns.system.items("/reruns", state="queued", limit=3):
        await reruns.system.http.delete(f"/reruns/{rerun['id']}", headers=reruns.headers)

    async def cleared():
        return not await redis.keys("kernelfeed:jobs:*")

    await until(cleared)
