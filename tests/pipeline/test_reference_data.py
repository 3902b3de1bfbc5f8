"""The leaderboard's real records give the published digests, keys and ranks."""

import json
import re

from kernelfeed.events.stream import EVENTS_STREAM
from kernelfeed.sources.sol_execbench import sample
from kernelfeed_scraper.scrapes import ScrapePublisher
from tests.support.commands import kernelfeed
from tests.support.leaderboard import Reply


def expected_rows(reference):
    lines = (reference / "sol-execbench/expected.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def as_expected(rows):
    return {(r["externalId"], r["runDigest"], r["comparisonKey"], r["rank"]) for r in rows}


def as_found(runs):
    return {(r["externalId"], r["digest"], r["comparisonKey"], r["rank"]) for r in runs}


async def test_a_scrape_gives_all_710_runs_and_a_second_gives_nothing(
    system, leaderboard, reference
):
    leaderboard.load(reference / "sol-execbench/api")
    leaderboard.page_cap = 2
    scrape = ("scrape", "sol-execbench", "--url", leaderboard.url, "--interval", 0, "--wait")
    assert (await kernelfeed(*scrape, "--json")).json()["new"] == 710

    runs, events = await system.runs(), await system.events()
    assert as_found(runs) == as_expected(expected_rows(reference))
    assert (len(runs), len({run["comparisonKey"] for run in runs})) == (710, 332)
    assert sum("BELOW_SOL_BOUND" in run["flags"] for run in runs) == 6
    published = [e["data"]["run"]["digest"] for e in events if e["type"].endswith("run.published")]
    assert sorted(published) == sorted(run["digest"] for run in runs)
    assert [int(event["sequence"]) for event in events] == list(range(1, len(events) + 1))
    entries = await system.bus.redis.xrange(EVENTS_STREAM)
    assert [{name: json.loads(value) for name, value in e.items()} for _, e in entries] == [
        {b"json": event} for event in events
    ]

    again = await system.scrape(leaderboard)
    assert (again.seen, again.published, again.messages) == (710, 0, 1)
    assert (await system.scrape(leaderboard, full=True)).published == 710
    assert await system.events() == events
    assert "all agree" in (await kernelfeed("check")).out


async def test_an_import_gives_the_same_runs(system, reference):
    await kernelfeed("import", reference / "sol-execbench/api", "--wait")
    assert as_found(await system.runs()) == as_expected(expected_rows(reference))


async def test_the_sample_has_the_manifests_of_the_five_run_pages(system, reference):
    await ScrapePublisher(system.bus, sample.scrape()).run()
    await system.idle()
    pages = sorted((reference / "run-pages").glob("submission-*.txt"))
    assert len(pages) == 5
    for page in pages:
        theirs = json.loads(re.search(r"^\{$.*?^\}$", page.read_text(), re.M | re.S)[0])
        run = await system.run_of(page.stem.removeprefix("submission-"))
        assert (await system.get(f"/runs/{run['id']}"))["manifest"] == theirs
    runs = await system.runs()
    groups = {run["comparisonKey"] for run in runs}
    in_groups = [row for row in expected_rows(reference) if row["comparisonKey"] in groups]
    assert as_found(runs) == as_expected(in_groups)


async def test_the_captured_list_is_read(system, leaderboard, reference):
    captured = reference / "sol-execbench/captured"
    for path, name in (
        ("offset=0", "submissions-kernel-4.slice.json"),
        ("/kernels/4", "kernel-4.json"),
        ("/kernels", "kernels.slice.json"),
    ):
        leaderboard.override(path, Reply((captured / name).read_bytes()))
    leaderboard.override("offset=2", Reply.of({"submissions": [], "total": 50}))
    summary = await system.scrape(leaderboard)
    assert "stopped at 2 of its 50 rows" in summary.failures[0]
    runs = await system.runs()
    assert {(run["externalId"], run["primary"]["value"]) for run in runs} == {
        ("submission/36577", 50546),
        ("submission/36157", 59128),
    }
    suites = {row["comparisonKey"] for row in expected_rows(reference)}
    assert {run["comparisonKey"] for run in runs} <= suites


async def test_with_the_list_closed_the_boards_give_their_runs(system, leaderboard, reference):
    captured = reference / "sol-execbench/captured"
    leaderboard.close_list()
    leaderboard.override(
        "/leaderboards", Reply((captured / "leaderboards.slice.json").read_bytes())
    )
    for kernel, definition in (
        (4, captured / "kernel-4.json"),
        (62, reference / "sol-execbench/api/kernels/62.json"),
    ):
        board = captured / f"leaderboard-kernel-{kernel}-B200.json"
        leaderboard.kernels[kernel] = json.loads(definition.read_bytes())["data"]
        leaderboard.boards[kernel] = json.loads(board.read_bytes())["data"]

    done = await kernelfeed("scrape", "sol-execbench", "--url", leaderboard.url, "--wait")
    assert "list of submissions is closed (HTTP 401)" in done.err
    runs = await system.runs()
    assert len(runs) == 35 + 28
    assert all(run["rank"] for run in runs)
    lines = {"SOL Bound", "Scoring Baseline", "Reference Implementation"}
    assert not lines & {run["author"] for run in runs}
    assert len(await system.runs(externalId="submission/53384")) == 2
    ninth = await system.run_of(80974)
    assert (ninth["sourceRank"], ninth["rank"]) == (9, 8)
    assert sum("BELOW_SOL_BOUND" in run["flags"] for run in runs) == 5
