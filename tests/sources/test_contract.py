"""What every live source promises. One joins by adding a `Site` to `SITES`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from kernelfeed.catalog.check import check_catalog
from kernelfeed.sources import registry
from kernelfeed.sources.gpu_mode.boards import table
from kernelfeed.text import NANOSECONDS
from tests.sources import toy
from tests.support import sites, sol
from tests.support.leaderboard import Leaderboard, Reply
from tests.support.mirror import FLASHINFER, KERNELBENCH, KERNELBOT, LIGER, LIGER_CSV, Mirror
from tests.support.reruns import bundle_json


@dataclass(frozen=True)
class Site:
    source: str
    stand_in: type
    # Makes the stand-in show results: latencies in whole microseconds, by id from 1 to 3. None is
    # a result that cannot be valid. Its last argument spells the field that holds the latency.
    show: Callable
    field: str
    # In the path of each request for results.
    results: str


def milliseconds(us):
    return us / 1000 if us else "fast"


def renamed(row, field, spelling):
    return {spelling if name == field else name: value for name, value in row.items()}


def sol_execbench(site, results, field):
    site.show(
        *(renamed(sol.row(n, milliseconds(us)), "latency_ms", field) for n, us in results.items())
    )


def gpu_mode_site(site, results, field):
    rows = (sites.site_row(n, us / 1e6 if us else "fast") for n, us in results.items())
    sites.show_gpu_mode(site, shown=[renamed(row, "score", field) for row in rows])


def gpu_mode_dataset(site, results, field):
    before_1970 = {"submission_time": datetime(1900, 1, 1, tzinfo=UTC)}
    rows = [
        sites.dataset_row(n, (us or 1) / 1e6, **({} if us else before_1970))
        for n, us in results.items()
    ]
    sites.show_gpu_mode(site)
    file = sites.parquet_of([renamed(row, "score", field) for row in rows])
    site.commit(KERNELBOT, {f"{table()[sites.BOARD]['config']}/train/0000.parquet": file})


def flashinfer(site, results, field):
    files = sites.flashinfer_files(
        [sites.traced_solution(n, milliseconds(us)) for n, us in results.items()]
    )
    spelled = (b'"latency_ms"', json.dumps(field).encode())
    site.commit(FLASHINFER, {path: body.replace(*spelled) for path, body in files.items()})


def liger(site, results, field):
    providers = {1: "liger", 2: "torch", 3: "huggingface"}
    rows = (sites.liger_row(providers[n], milliseconds(us)) for n, us in results.items())
    file = sites.liger_csv([renamed(row, "y_value_50", field) for row in rows])
    site.commit(LIGER, {LIGER_CSV: file})


def kernelbench(site, results, field):
    files = sites.kernelbench_files(
        {n: sites.timing(milliseconds(us)) for n, us in results.items()}
    )
    spelled = (b'"mean"', json.dumps(field).encode())
    site.commit(
        KERNELBENCH,
        {path: body.replace(*spelled) if results else b"{}" for path, body in files.items()},
    )


def toy_site(site, results, field="nanoseconds", hardware="B200"):
    rows = [
        {
            "id": key,
            "hardware": hardware,
            field: us * 1000 if us else "fast",
            "at": f"2026-05-01T00:00:{key:02}Z",
            "bundle": bundle_json(),
            "log": f"It took {us} µs.",
        }
        for key, us in results.items()
    ]
    site.site["results"] = json.dumps({"data": rows}).encode()


SITES = {
    "sol-execbench": Site(
        "sol-execbench", Leaderboard, sol_execbench, "latency_ms", "/submissions"
    ),
    "gpu-mode's site": Site("gpu-mode", Mirror, gpu_mode_site, "score", "/leaderboard/"),
    "gpu-mode's dataset": Site("gpu-mode", Mirror, gpu_mode_dataset, "score", ".parquet"),
    "flashinfer": Site("flashinfer", Mirror, flashinfer, "latency_ms", ".jsonl"),
    "liger": Site("liger", Mirror, liger, "y_value_50", ".csv"),
    "kernelbench": Site("kernelbench", Mirror, kernelbench, "mean", "/results/timing/"),
    "toy": Site("toy", Mirror, toy_site, "nanoseconds", "/results"),
}


@pytest.fixture(params=SITES)
def site(request):
    return SITES[request.param]


@pytest.fixture
def stand_in(site):
    with site.stand_in() as started:
        yield started


@pytest.fixture(autouse=True)
def _toy_is_registered():
    registry.SOURCES.append(toy.SOURCE)
    yield
    registry.SOURCES.remove(toy.SOURCE)


@pytest.fixture
def scrape(system, site, stand_in, monkeypatch):
    monkeypatch.setenv("KERNELFEED_REQUEST_INTERVAL", "0")
    monkeypatch.setenv("KERNELFEED_REQUEST_BACKOFF", "0.001")

    async def show_and_scrape(results=None, field=site.field, **options):
        if results is not None:
            site.show(stand_in, results, field)
        return await system.scrape(stand_in, name=site.source, **options)

    return show_and_scrape


async def results_of(system):
    return [run for run in await system.runs() if run["operation"] != "gpumode-eigh"]


async def standings(system):
    ranked = [(run["primary"], run["rank"]) for run in await results_of(system) if run["rank"]]
    return sorted((round(p["value"] * NANOSECONDS[p["unit"]] / 1000), rank) for p, rank in ranked)


async def failure_of(system):
    (source,) = (await system.get("/status"))["sources"]
    return source["reason"]


def test_every_source_is_under_this_contract():
    assert {source.name for source in registry.SOURCES} == {s.source for s in SITES.values()}


async def test_results_are_ranked_announced_and_credited_once(system, site, stand_in, scrape):
    assert (await scrape({1: 30, 2: 10, 3: 20})).failures == []
    assert await standings(system) == [(10, 1), (20, 2), (30, 3)]
    runs, events = await system.runs(), await system.events()
    assert len(await system.events("run.published")) == len(runs)
    assert {run["evidence"] for run in runs} <= {"reported", "reproducible"}
    (provenance,) = (await system.get(f"/runs/{runs[0]['id']}"))["provenance"]
    assert provenance["origin"].startswith(stand_in.url)
    page = await system.http.get(f"{system.url}/runs/{runs[0]['id']}")
    credit = registry.source_named(site.source).credit
    assert credit.name in page.text
    assert credit.licence_url is None or f'href="{credit.licence_url}"' in page.text
    assert (await system.get(f"/runs/{runs[0]['id']}"))["credit"] == credit.as_json()
    assert {(r["attribution"], r["licence"]) for r in runs} == {
        (credit.attribution, credit.licence)
    }

    assert (await scrape()).published == 0
    assert (await scrape(full=True)).published >= 3
    assert (await system.runs(), await system.events()) == (runs, events)


async def test_a_correction_supersedes_and_two_misses_retract(system, scrape):
    await scrape({1: 30, 2: 10, 3: 20})
    await scrape({1: 15, 3: 20})
    assert await standings(system) == [(10, 1), (15, 2), (20, 3)]
    await scrape()
    assert await standings(system) == [(15, 1), (20, 2)]
    unranked = sorted(run["ineligible"] for run in await results_of(system) if not run["rank"])
    assert unranked == [["RETRACTED"], ["SUPERSEDED"]]
    await scrape({1: 15, 2: 10, 3: 20})
    assert await standings(system) == [(10, 1), (15, 2), (20, 3)]
    assert (await check_catalog(system.database, lambda done, total: None)).differences == []


async def test_a_bad_result_costs_only_itself_until_it_is_mended(system, scrape):
    await scrape({1: 30, 2: None, 3: 20})
    assert await standings(system) == [(20, 1), (30, 2)]
    assert (await system.get("/status"))["counts"]["deadLetters"] == 1
    await scrape({1: 30, 2: 10, 3: 20})
    assert await standings(system) == [(10, 1), (20, 2), (30, 3)]
    assert (await system.get("/status"))["counts"]["deadLetters"] == 0


async def test_a_failing_site_is_named_and_retracts_nothing(system, site, stand_in, scrape):
    await scrape({1: 30, 2: 10, 3: 20})
    # Were any of these read whole, twice, it would retract a run.
    site.show(stand_in, {1: 30, 3: 20}, site.field)
    for cause, reply in (
        ("HTTP 429", Reply(status=429)),
        ("HTTP 503", Reply(status=503)),
        ("cut off", Reply(b'{"data": []}', cut_off=True)),
        ("", Reply(b"<html>")),
        ("", Reply.of(7)),
    ):
        for paths in ("/", site.results):
            stand_in.mend()
            stand_in.override(paths, reply)
            assert (await scrape()).failures
            assert cause in await failure_of(system)
    assert await standings(system) == [(10, 1), (20, 2), (30, 3)]
    assert "failing" in (await system.http.get(f"{system.url}/status")).text

    stand_in.mend()
    await scrape({1: 30, 2: 10, 3: 25})
    assert await standings(system) == [(10, 1), (25, 2), (30, 3)]
    assert await failure_of(system) is None


async def test_a_refusal_that_passes_costs_nothing(system, site, stand_in, scrape):
    for status in (429, 500, 502):
        stand_in.override(site.results, Reply(status=status), times=1)
    assert (await scrape({1: 30, 2: 10})).failures == []
    assert await standings(system) == [(10, 1), (30, 2)]


async def test_an_empty_list_or_a_renamed_field_retracts_nothing(system, site, scrape):
    await scrape({1: 30, 2: 10, 3: 20})
    for results, field in (({1: 30, 3: 20}, "duration"), ({}, site.field)):
        for _ in range(3):
            await scrape(results, field)
        assert await standings(system) == [(10, 1), (20, 2), (30, 3)]
        assert (f'"{site.field}"' if results else "") in await failure_of(system)


async def test_a_run_whose_record_brought_code_is_rerun(reruns, worker, cpu_harness, mirror):
    toy_site(mirror, {1: 1_000_000}, hardware=cpu_harness.hardware)
    await reruns.system.scrape(mirror, name="toy")
    (claim,) = await reruns.system.runs()
    finished = await reruns.finish(run=claim["id"])
    assert finished["verdict"] == "confirmed"
    assert (await reruns.run(finished["runs"][0]))["evidence"] == "verified"
