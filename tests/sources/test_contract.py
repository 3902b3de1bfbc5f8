"""What every live source promises. One joins by adding a function to `SITES`.

Each function makes the stand-in site show results, given as latencies in whole microseconds by id.
A latency of None is a result that cannot be valid.
"""

import pytest

from kernelfeed.catalog.check import check_catalog
from kernelfeed.sources import registry
from tests.sources import toy
from tests.support import sol
from tests.support.leaderboard import Reply
from tests.support.reruns import bundle_json


def sol_execbench_site(site, results):
    site.show(*(sol.row(key, us / 1000 if us else "fast") for key, us in results.items()))


def toy_site(site, results, hardware="B200"):
    rows = [
        {
            "id": key,
            "hardware": hardware,
            "nanoseconds": us * 1000 if us else "fast",
            "at": f"2026-05-01T00:00:{key:02}Z",
            "bundle": bundle_json(),
            "log": f"It took {us} µs.",
        }
        for key, us in results.items()
    ]
    site.mend()
    site.override("/results", Reply.of(rows))


SITES = {"sol-execbench": sol_execbench_site, "toy": toy_site}
every_source = pytest.mark.parametrize("name", SITES)


@pytest.fixture(autouse=True)
def _toy_is_registered():
    registry.SOURCES.append(toy.SOURCE)
    yield
    registry.SOURCES.remove(toy.SOURCE)


@pytest.fixture
def scrape(system, leaderboard, name):
    async def show_and_scrape(results=None, **options):
        if results:
            SITES[name](leaderboard, results)
        return await system.scrape(leaderboard, name=name, **options)

    return show_and_scrape


async def standings(system):
    ranked = [run for run in await system.runs() if run["rank"]]
    return sorted((run["primary"]["value"] // 1000, run["rank"]) for run in ranked)


def test_every_source_is_under_this_contract():
    assert {source.name for source in registry.SOURCES} == SITES.keys()


@every_source
async def test_results_are_ranked_announced_and_credited_once(system, leaderboard, name, scrape):
    assert (await scrape({1: 30, 2: 10, 3: 20})).failures == []
    assert await standings(system) == [(10, 1), (20, 2), (30, 3)]
    runs, events = await system.runs(), await system.events()
    assert len(await system.events("run.published")) == 3
    assert {run["evidence"] for run in runs} <= {"reported", "reproducible"}
    (provenance,) = (await system.get(f"/runs/{runs[0]['id']}"))["provenance"]
    assert provenance["origin"].startswith(leaderboard.url)
    page = await system.http.get(f"{system.url}/runs/{runs[0]['id']}")
    assert registry.source_named(name).credit.name in page.text

    assert (await scrape()).published == 0
    await scrape(full=True)
    assert (await system.runs(), await system.events()) == (runs, events)


@every_source
async def test_a_correction_supersedes_and_two_misses_retract(system, scrape):
    await scrape({1: 30, 2: 10, 3: 20})
    await scrape({1: 15, 3: 20})
    assert await standings(system) == [(10, 1), (15, 2), (20, 3)]
    await scrape()
    assert await standings(system) == [(15, 1), (20, 2)]
    assert (await check_catalog(system.database, lambda done, total: None)).differences == []


@every_source
async def test_a_bad_result_costs_only_itself_until_it_is_mended(system, scrape):
    await scrape({1: 30, 2: None, 3: 20})
    assert await standings(system) == [(20, 1), (30, 2)]
    assert (await system.get("/status"))["counts"]["deadLetters"] == 1
    await scrape({1: 30, 2: 10, 3: 20})
    assert await standings(system) == [(10, 1), (20, 2), (30, 3)]
    assert (await system.get("/status"))["counts"]["deadLetters"] == 0


@every_source
@pytest.mark.parametrize(
    "reply",
    [Reply(status=503), Reply(b'{"data": []}', cut_off=True), Reply(b"<html>"), Reply.of(7)],
    ids=["an outage", "cut off", "not JSON", "another shape"],
)
async def test_a_failing_site_is_reported_and_retracts_nothing(
    system, leaderboard, scrape, reply, monkeypatch
):
    monkeypatch.setenv("KERNELFEED_REQUEST_ATTEMPTS", "1")
    await scrape({1: 30, 2: 10})
    leaderboard.mend()
    leaderboard.override("/", reply)
    for _ in range(2):
        assert (await scrape()).failures
    assert await standings(system) == [(10, 1), (30, 2)]


async def test_a_run_whose_record_brought_code_is_rerun(reruns, worker, cpu_harness, leaderboard):
    toy_site(leaderboard, {1: 1_000_000}, cpu_harness.hardware)
    await reruns.system.scrape(leaderboard, name="toy")
    (claim,) = await reruns.system.runs()
    finished = await reruns.finish(run=claim["id"])
    assert finished["verdict"] == "confirmed"
    assert (await reruns.run(finished["runs"][0]))["evidence"] == "verified"
