"""A source gains a leader, and a subscriber hears of it and of our verdict, with nobody between."""

import pytest

from kernelfeed.sources.gpu_mode import boards
from kernelfeed.sources.gpu_mode.manifests import Board
from tests.support import sites
from tests.support.mirror import FLASHINFER, PROBLEMS
from tests.support.reruns import HONEST, WRONG, bundle_json
from tests.support.sites import dataset_row, site_row
from tests.support.waiting import until

TOLD = "group.leader_changed,rerun.finished"


@pytest.fixture(autouse=True)
def _settings(monkeypatch):
    monkeypatch.setenv("KERNELFEED_RERUN_LEADERS", "flashinfer,gpu-mode")
    monkeypatch.setenv("KERNELFEED_WEBHOOK_ALLOW", "127.0.0.1")
    monkeypatch.setenv("KERNELFEED_REQUEST_INTERVAL", "0")


@pytest.fixture
def subscribe(reruns, receiver):
    async def to_records_and_verdicts():
        asked = {"url": f"{receiver.url}/hook", "filter": {"type": TOLD}}
        response = await reruns.system.http.post(
            "/subscriptions", json=asked, headers=reruns.headers
        )
        assert response.is_success, response.text

    return to_records_and_verdicts


async def record_and_verdict(receiver, number):
    """The leader whose rerun is that one, counted from 0, as the webhook was told just before."""

    def pairs():
        events = [each.json() for each in receiver.received["hook"]]
        # A rerun's own run leads a group of its own.
        told = [
            e["data"]
            for e in events
            if (e["data"].get("leader") or {}).get("source") != "kernelfeed"
        ]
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
    await subscribe()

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


async def test_a_leader_of_the_site_is_rerun_when_its_code_arrives(
    reruns, worker, cpu_harness, mirror, receiver, subscribe, monkeypatch
):
    small = {"case_axes": ["rows", "seed"], "cases": [[8, 1]], "variables": ["rows", "seed"]}
    small |= {"inputs": ["x: fp32[rows, 64]"], "outputs": ["y: fp32[rows, 64]"]}
    assert small.keys() <= Board.model_fields.keys()
    monkeypatch.setitem(boards.table(), sites.BOARD, boards.table()[sites.BOARD] | small)
    mirror.commit(PROBLEMS, sites.problem_files())

    async def show(shown, kept):
        sites.show_gpu_mode(mirror, kept=kept)
        mirror.site = sites.site_files({cpu_harness.hardware: shown})
        assert (await reruns.system.scrape(mirror, name="gpu-mode")).failures == []

    def with_code(number, seconds):
        code = f"def custom_kernel(data):\n    return data + data  # {number}\n"
        return dataset_row(number, seconds, runner=cpu_harness.hardware, code=code)

    await show([site_row(1, 3.0)], [with_code(1, 3.0)])
    await subscribe()
    shown = [site_row(1, 3.0), site_row(2, 2.0)]
    await show(shown, [with_code(1, 3.0)])
    (record,) = await receiver.got(1)
    page = await reruns.system.http.get(
        f"{reruns.system.url}/runs/{record.json()['data']['leader']['id']}"
    )
    assert "GPU MODE publishes code only in its dataset" in page.text

    await show(shown, [with_code(1, 3.0), with_code(2, 2.0)])
    leader, rerun = await record_and_verdict(receiver, 0)
    coded = await reruns.system.run_of(2)
    assert (coded["supersedes"], rerun["claim"]) == (leader["id"], coded["id"])
    assert rerun["verdict"] == "confirmed", rerun["reason"]
    assert len(await reruns.system.items("/reruns")) == 1
