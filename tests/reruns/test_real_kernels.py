"""From a request to its verdict, with kernels that are really built, checked and timed."""

import json
import signal
from contextlib import suppress
from itertools import count

import psutil
import pytest

from kernelfeed_worker.key import ensure_key
from tests.support.commands import kernelfeed
from tests.support.reruns import HONEST, WRONG, Held, bundle_json, register
from tests.support.waiting import until

SECOND, B200 = 10**9, "NVIDIA B200"


class EveryWay:
    """Asks by all three ways in while the worker is held, and lets the first be measured."""

    def __init__(self, reruns, harness, folder):
        self._reruns, self._harness, self._folder, self._turns = reruns, harness, folder, count()

    async def __call__(self, **request):
        finished = await self._reruns.until(await self.start(**request), state="finished")
        for digest in finished["runs"]:
            await self._reruns.run(digest)
        await self._reruns.system.idle()
        return finished

    async def start(self, **request):
        turn = next(self._turns)
        ways = [self._by_command, self._by_http, self._by_redis]
        self._harness.gate.clear()
        asked = [await ways[(turn + n) % 3](f"turn-{turn}", request) for n in range(3)]
        # The command and HTTP use one key, so they share a rerun. Redis is another sender.
        (other,) = {rerun["id"] for rerun in asked} - {asked[0]["id"]}
        await self._reruns.until(asked[0], state="running")
        await kernelfeed("reruns", "cancel", other)
        await self._reruns.until(asked[0], state="running", progress="At the gate")
        self._harness.gate.set()
        return asked[0]

    async def _by_command(self, name, request):
        arguments = [request["run"]] if "run" in request else []
        arguments += ["--hardware", request["hardware"]] if "hardware" in request else []
        if "bundle" in request:
            (file := self._folder / f"{name}.json").write_text(json.dumps(request["bundle"]))
            arguments += ["--bundle", file]
        return (await kernelfeed("rerun", *arguments, "--json")).json()

    async def _by_http(self, _, request):
        return await self._reruns.ask(**request)

    async def _by_redis(self, name, request):
        await self._reruns.send({"id": name} | request)
        return (await self._reruns.answers(name))[0]


@pytest.mark.timeout(900)
async def test_every_verdict_is_reached_by_every_way_in(reruns, cpu_harness, tmp_path):
    harness, here = Held(cpu_harness), cpu_harness.hardware
    first = await reruns.start_worker(harness, "acme")
    rerun = EveryWay(reruns, harness, tmp_path)

    measured = await rerun(bundle=bundle_json())
    run = await reruns.run(measured["runs"][0])
    assert (measured["verdict"], run["evidence"], run["rank"]) == ("measured", "verified", 1)
    timing = run["manifest"]["run"]["spec"]["timing"]
    samples = await reruns.system.get(f"/artifacts/{timing['rawSamples']['digest']}")
    assert (samples["unit"], len(samples["samples"])) == ("ns", timing["samples"])
    assert min(samples["samples"]) <= measured["measuredNs"] == run["primary"]["value"]

    on_a_gpu = await reruns.run(await reruns.plant_claim(B200, SECOND))
    elsewhere = await rerun(run=on_a_gpu["id"], hardware="cpu")
    assert (elsewhere["verdict"], B200 in elsewhere["reason"]) == ("inconclusive", True)
    facts = ("evidence", "rank", "flags", "ineligible")
    now = await reruns.run(on_a_gpu["id"])
    assert [now[fact] for fact in facts] == [on_a_gpu[fact] for fact in facts]

    boast = await reruns.plant_claim(here, 100)
    assert (await rerun(run=boast))["verdict"] == "slower"
    assert (await reruns.run(boast))["flags"] == ["NOT_REPRODUCED"]

    wrong = await reruns.plant_claim(here, SECOND, bundle_json(WRONG))
    incorrect = await rerun(run=wrong)
    assert (incorrect["verdict"], incorrect["attempts"]) == ("incorrect", 1)
    assert (await reruns.run(wrong))["ineligible"] == ["DISPUTED"]
    assert (await reruns.run(incorrect["runs"][0]))["evidence"] == "reported"
    table = (await kernelfeed("reruns", "show", incorrect["id"], "--wait", expect=1)).out
    assert all(word in table for word in ("n=4096", "wrong", "1.00 s", "verdict"))

    modest = await reruns.plant_claim(here, SECOND)
    assert (await rerun(run=modest))["verdict"] == "confirmed"
    assert (await reruns.run(modest))["evidence"] == "verified"
    await first.stop()
    await reruns.start_worker(harness, "other")
    assert "confirmed" in (await kernelfeed("rerun", modest, "--wait")).out
    await reruns.system.idle()
    raised = [event["data"] for event in await reruns.system.events("run.verified")]
    assert [(d["run"]["digest"], d["run"]["evidence"], d["rerun"]["operator"]) for d in raised] == [
        (modest, "verified", "acme"),
        (modest, "replicated", "other"),
    ]
    await kernelfeed("check")


async def test_cancelling_ends_a_kernel_that_was_asked_for_by_every_way_in(
    reruns, cpu_harness, tmp_path
):
    await reruns.start_worker(harness := Held(cpu_harness))
    endless = "def run(x):\n    while True:\n        pass"
    asked = await EveryWay(reruns, harness, tmp_path).start(bundle=bundle_json(endless))
    await reruns.until(asked, progress="case 1 of 1")
    family = psutil.Process().children(recursive=True)
    kernels = [child for child in family if runs_a_kernel(child)]
    assert kernels
    await kernelfeed("reruns", "cancel", asked["id"])
    await until(lambda: not any(map(runs_a_kernel, kernels)))
    assert (await reruns.get(asked))["state"] == "cancelled"
    assert (await reruns.story(asked)).count("finished") == 1
    assert await reruns.system.runs() == []


def runs_a_kernel(process):
    with suppress(psutil.NoSuchProcess):
        return "kernelfeed.harness.child" in process.cmdline()
    return False


async def test_a_killed_workers_job_moves_and_a_long_one_stays(
    reruns, cpu_harness, database, settings, spawn, tmp_path
):
    await register(database, "doomed", "acme", ensure_key(tmp_path / "key"))
    only_redis = {
        "KERNELFEED_RUNNER_KEY_FILE": str(tmp_path / "key"),
        "KERNELFEED_DATABASE_URL": "",
    }
    doomed = spawn("serve", "worker", "--device", "cpu", env=only_redis)
    # Loading it takes longer than a lease and its grace together.
    slow = f"import time\ntime.sleep({settings.reclaim_after * 2 + 1})\n{HONEST}"
    asked = await reruns.ask(bundle=bundle_json(slow))
    await reruns.until(asked, state="running", runner="doomed")
    await until(psutil.Process(doomed.child.pid).children)
    doomed.send(signal.SIGKILL)

    harnesses = [Held(cpu_harness), Held(cpu_harness)]
    for harness in harnesses:
        harness.gate.set()
        await reruns.start_worker(harness)
    finished = await reruns.until(asked, state="finished")
    assert (finished["attempts"], sum(len(harness.started) for harness in harnesses)) == (2, 1)
    assert await reruns.story(asked) == ["queued", "started", "started", "finished"]
    assert [run["digest"] for run in await reruns.system.runs()] == finished["runs"]
