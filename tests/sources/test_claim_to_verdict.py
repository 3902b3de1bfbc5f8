"""A source gains a leader, and a subscriber hears of it and of our verdict, with nobody between."""

import pytest

from kernelfeed.sources.gpu_mode.boards import table
from tests.support import sites
from tests.support.finding import import_kernels, kernel_by
from tests.support.mirror import FLASHINFER, KERNELBOT, PROBLEMS
from tests.support.reruns import HONEST, WRONG, bundle_json
from tests.support.waiting import until

TOLD = "group.leader_changed,rerun.finished"


@pytest.fixture(autouse=True)
def _settings(monkeypatch):
    monkeypatch.setenv("KERNELFEED_RERUN_LEADERS", "flashinfer,gpu-mode")
    monkeypatch.setenv("KERNELFEED_WEBHOOK_ALLOW", "127.0.0.1")
    monkeypatch.setenv("KERNELFEED_REQUEST_INTERVAL", "0")


@pytest.fixture
def subscribe(reruns, receiver):
    async def to_records_and_verdicts(source):
        asked = {"url": f"{receiver.url}/hook", "filter": {"type": TOLD, "source": source}}
        response = await reruns.system.http.post(
            "/subscriptions", json=asked, headers=reruns.headers
        )
        assert response.is_success, response.text

    return to_records_and_verdicts


async def record_and_verdict(receiver, number):
    """The leader whose rerun is that one, counted from 0, as the webhook was told just before."""

    def pairs():
        events = [each.json() for each in receiver.received["hook"]]
        told = [event["data"] for event in events]
        assert not any(event.get("backfill") for event in events)
        found = [
            (told[n]["leader"], told[n + 1]["rerun"])
            for n in range(len(told) - 1)
            if "leader" in told[n] and "rerun" in told[n + 1]
        ]
        return found[number:]

    return (await until(pairs, 200))[0]


async def test_a_new_trace_is_confirmed_and_a_wrong_one_gets_its_counterexample(
    reruns, worker, cpu_harness, mirror, receiver, subscribe
):
    traced = []

    async def gain(code, milliseconds):
        bundle = bundle_json(code)
        solution, trace = sites.traced_solution(len(traced) + 1, milliseconds)
        trace |= {"definition": "affine", "workload": bundle["workloads"][0]}
        trace["evaluation"]["environment"] = {"hardware": cpu_harness.hardware}
        traced.append((bundle["solution"] | {"name": solution["name"]}, trace))
        mirror.commit(FLASHINFER, sites.flashinfer_files(traced, bundle["definition"]))
        assert (await reruns.system.scrape(mirror, name="flashinfer")).failures == []

    await gain(f"{HONEST}  # history", 3000)
    await subscribe("flashinfer-bench")

    await gain(HONEST, 2000)
    honest, rerun = await record_and_verdict(receiver, 0)
    assert (rerun["claim"], rerun["verdict"]) == (honest["id"], "confirmed")

    await gain(WRONG, 1000)
    wrong, rerun = await record_and_verdict(receiver, 1)
    assert (rerun["claim"], rerun["verdict"]) == (wrong["id"], "incorrect")
    (element, *_) = rerun["cases"][0]["counterexample"]["elements"]
    assert float(element["expected"]) - float(element["got"]) == pytest.approx(2, abs=1e-3)
    assert (await reruns.run(honest["digest"]))["rank"] == 1
    assert len(await reruns.system.items("/reruns")) == 2
    assert len(await reruns.system.runs(source="flashinfer")) == 3


async def test_a_teams_own_trace_is_not_rerun_as_the_datasets(reruns, mirror, tmp_path):
    await import_kernels(tmp_path, *kernel_by("ada", HONEST, 0.5))
    for number in (1, 2):
        bundle = bundle_json(f"{HONEST}  # {number}")
        solution, trace = sites.traced_solution(number, 10 / number)
        trace |= {"definition": "affine", "workload": {"axes": {"n": 8}, "inputs": {}}}
        traced = [(bundle["solution"] | {"name": solution["name"]}, trace)]
        mirror.commit(FLASHINFER, sites.flashinfer_files(traced, bundle["definition"]))
        await reruns.system.scrape(mirror, name="flashinfer")
    (rerun,) = await until(lambda: reruns.system.items("/reruns"))
    assert (await reruns.run(rerun["claim"]))["implementation"] == "solution_2"


async def test_a_gpu_mode_entry_gets_its_verdict_when_its_code_follows(
    reruns, worker, cpu_harness, mirror, receiver, subscribe
):
    name = "nvfp4_gemv"
    board, runner = table()[name], cpu_harness.hardware
    cases = [dict(zip(board["case_axes"], sizes, strict=True)) for sizes in board["cases"]]
    mirror.commit(PROBLEMS, sites.problem_files(board["folder"], cases))
    shown, kept = [], []

    async def scrape():
        mirror.site = sites.site_files({runner: shown}, name)
        mirror.commit(KERNELBOT, {f"{board['config']}/train/0000.parquet": sites.parquet_of(kept)})
        assert (await reruns.system.scrape(mirror, name="gpu-mode")).failures == []

    def archive(number, result):
        code = f"def custom_kernel(data):\n    return {result}\n"
        facts = {"problem_name": name, "runner": runner, "code": code}
        kept.append(sites.dataset_row(number, 1 / number, **facts))

    shown.append(sites.site_row(1, 1.0))
    archive(1, "data * 2")
    await scrape()
    await subscribe("gpumode-kernelbot")

    for number, result, verdict in ((2, "data + data", "confirmed"), (3, "data * 3", "incorrect")):
        shown.append(sites.site_row(number, 1 / number))
        await scrape()
        waiting = await reruns.system.run_of(number)
        page = await reruns.system.http.get(f"{reruns.system.url}/runs/{waiting['id']}")
        assert "GPU MODE publishes code only in its dataset" in page.text
        archive(number, result)
        await scrape()
        leader, rerun = await record_and_verdict(receiver, number - 2)
        claim = await reruns.run(rerun["claim"])
        assert (leader["id"], claim["supersedes"]) == (waiting["id"], waiting["id"])
        assert rerun["verdict"] == verdict, rerun

    # The problem's own checker decides, and names no element.
    assert "It is not twice the input" in rerun["cases"][0]["reason"]
    assert rerun["cases"][0]["counterexample"]["replay"]
    assert (await reruns.system.run_of(2))["rank"] == 1
    assert len(await reruns.system.items("/reruns")) == 2
