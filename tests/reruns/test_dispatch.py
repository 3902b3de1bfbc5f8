"""Jobs among workers, through stops, faults and flushes."""

import json

from kernelfeed.sources.messages import RAW
from kernelfeed_scheduler import results
from tests.support.commands import kernelfeed
from tests.support.reruns import HONEST, Held, bundle_json
from tests.support.waiting import until


def sized(*sizes):
    return bundle_json(workloads=[{"axes": {"n": n}} for n in sizes])


async def test_jobs_go_one_at_a_time_by_priority_and_only_to_registered_workers(reruns, replaying):
    stranger, harness = replaying(), replaying(held=True)
    await reruns.start_worker(stranger, registered=False)
    asked = [await reruns.ask(bundle=sized(n), priority=p) for n, p in ((1, 0), (2, -5), (3, 5))]
    for_a_gpu = await reruns.ask(bundle=sized(4), hardware="gpu", priority=9)
    await reruns.start_worker(harness)
    await until(lambda: harness.started)
    asked.append(await reruns.ask(bundle=sized(5), hardware="cpu", priority=100))
    status = await reruns.system.get("/status")
    assert sorted(str(worker["runner"]) for worker in status["workers"]) == ["None", "runner-2"]
    assert not status["idle"]
    assert "NOT REGISTERED" in (await kernelfeed("status")).out
    await reruns.workers[0].stop()
    harness.gate.set()
    for rerun in asked:
        await reruns.until(rerun, state="finished")
    order = [bundle.workloads[0].axes["n"] for bundle in harness.started]
    assert order[1:] == [n for n in (5, 3, 1, 2) if n != order[0]]
    assert (stranger.started, (await reruns.get(for_a_gpu))["state"]) == ([], "queued")


async def test_cancelling_stops_the_job_and_frees_its_worker(reruns, replaying):
    await reruns.start_worker(harness := replaying(held=True))
    await reruns.send({"id": "mine", "bundle": sized(1)})
    (asked,) = await reruns.answers("mine")
    await reruns.until(asked, progress="At the gate")
    await reruns.system.http.delete(f"/reruns/{asked['id']}", headers=reruns.headers)
    await until(lambda: harness.stopped)
    harness.gate.set()
    finished = await reruns.finish(bundle=sized(2))
    assert await reruns.story(asked) == ["queued", "started", "finished"]
    assert len(await reruns.system.runs()) == 1
    assert "already" in (await kernelfeed("reruns", "cancel", finished["id"], expect=1)).err


async def test_a_stopped_worker_hands_its_job_back_at_no_cost_to_it(reruns, replaying):
    asked = await reruns.ask(bundle=sized(1))
    for attempt in (1, 2, 3):
        worker = await reruns.start_worker(replaying(held=True))
        await reruns.until(asked, attempts=attempt, progress="At the gate")
        await worker.stop()
    await reruns.start_worker(replaying())
    assert (await reruns.until(asked, state="finished"))["attempts"] == 4


async def test_three_faults_of_ours_fail_a_rerun(reruns, cpu_harness, honest_measurement, tmp_path):
    async def measure(*_):
        if len(harness.started) == 1:
            return honest_measurement.model_copy(update={"cases": []})
        raise OSError("The disk is full")

    harness = Held(cpu_harness, measure)
    await reruns.start_worker(harness)
    asked = await reruns.ask(bundle=sized(1))
    (tmp_path / "bundle.json").write_text(json.dumps(sized(1)))
    by_command = await kernelfeed("rerun", "--bundle", tmp_path / "bundle.json", "--json")
    assert by_command.json()["id"] == asked["id"]
    harness.gate.set()
    failed = (await kernelfeed("reruns", "show", asked["id"], "--wait", "--json", expect=1)).json()
    assert (failed["state"], failed["attempts"], failed["verdict"]) == ("failed", 3, None)
    assert "The disk is full" in failed["reason"]
    assert (await reruns.story(asked)).count("finished") == 1


async def test_a_flush_at_any_stage_loses_nothing_and_repeats_nothing(reruns, replaying):
    system, redis = reruns.system, reruns.system.bus.redis
    await reruns.start_worker(harness := replaying(held=True))
    running, waiting = [await reruns.ask(bundle=sized(n, n + 1)) for n in (1, 3)]
    await reruns.until(running, progress="At the gate")
    await redis.flushall()

    await system.stop("scheduler", "normalizer")
    harness.gate.set()
    await until(lambda: redis.xlen("kernelfeed:results"))
    await redis.flushall()

    await system.start("scheduler")
    await until(lambda: redis.xlen(RAW.name))
    assert (await reruns.get(running))["state"] == "running"
    await redis.flushall()

    await system.start("normalizer")
    for asked in (running, waiting):
        await reruns.until(asked, state="finished")
        assert await reruns.story(asked) == ["queued", "started", "finished"]
    assert (len(harness.started), len(await system.runs())) == (2, 4)


async def test_new_leaders_of_named_sources_are_rerun_unasked(reruns, replaying, monkeypatch):
    here = replaying().hardware
    await reruns.plant_claim(here, 4 * 10**9)
    monkeypatch.setenv("KERNELFEED_RERUN_LEADERS", "elsewhere, claims")
    await reruns.system.stop("scheduler")
    await reruns.plant_claim(here, 5 * 10**9)
    await reruns.plant_claim("NVIDIA B200", 10**9, source=False)
    leader = await reruns.plant_claim(here, 3 * 10**9)
    await reruns.system.start("scheduler")
    await reruns.start_worker(replaying())
    await until(lambda: reruns.system.events("run.verified"))
    (rerun,) = await reruns.system.items("/reruns")
    assert (rerun["claim"], rerun["priority"]) == ((await reruns.run(leader))["id"], -10)


async def test_a_result_whose_runs_never_arrive_holds_up_no_other(reruns, replaying, monkeypatch):
    monkeypatch.setattr(results, "_RESULTS_AT_ONCE", 1)
    await reruns.start_worker(replaying())
    await reruns.system.stop("normalizer")
    first = await reruns.until(
        await reruns.ask(bundle=bundle_json()), progress="Publishing its runs"
    )
    await reruns.system.database.pool.execute("UPDATE signed_results SET runs = runs || '{never}'")
    await reruns.system.start("normalizer")
    second = await reruns.ask(bundle=bundle_json(f"{HONEST}\n# another\n"))
    assert (await reruns.until(second, state="finished"))["verdict"] == "measured"
    assert (await reruns.system.get(f"/reruns/{first['id']}"))["state"] == "running"
