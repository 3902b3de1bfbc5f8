import asyncio
import threading
from itertools import pairwise

import pytest

from kernelfeed.sources.items import Complete, Failure, Notice, Records
from kernelfeed.sources.scrapes import live_scrape
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed_scraper.scrapes import ScrapePublisher
from tests.support.leaderboard import Leaderboard, Reply
from tests.support.sol import row


async def read(leaderboard, **overrides):
    settings = ScraperSettings(**{"request_interval": 0, "request_backoff": 0.01} | overrides)
    items = live_scrape("sol-execbench", settings, leaderboard.url).items
    return [item async for item in items]


def of(kind, items):
    return [item for item in items if isinstance(item, kind)]


def keys(items):
    return [record.key for found in of(Records, items) for record in found.records]


async def test_requests_are_identified_and_paced(leaderboard):
    leaderboard.show(row(1, 0.1))
    await read(leaderboard, request_interval=0.1)
    assert all(r.headers["User-Agent"].startswith("kernelfeed/") for r in leaderboard.requests)
    assert min(b.at - a.at for a, b in pairwise(leaderboard.requests)) >= 0.099


async def test_retry_after_is_honoured(leaderboard):
    leaderboard.show(row(1, 0.1))
    leaderboard.override("/submissions", Reply(status=429, headers={"Retry-After": 1}), times=1)
    assert keys(await read(leaderboard)) == ["1"]
    refused, retried = leaderboard.requests[-2:]
    assert retried.at - refused.at >= 0.99


async def test_a_long_retry_after_ends_the_scrape(leaderboard):
    leaderboard.show(row(1, 0.1))
    leaderboard.show(row(2, 0.1), kernel=2)
    leaderboard.override("/submissions", Reply(status=429, headers={"Retry-After": 3600}))
    (failure,) = of(Failure, await read(leaderboard))
    assert (failure.rest, len(leaderboard.requests)) == (3600, 3)


async def test_a_source_that_is_down_is_not_tried_for_every_kernel(leaderboard):
    for kernel in range(1, 20):
        leaderboard.show(kernel=kernel)
    leaderboard.override("/kernels/", Reply(status=503))
    failures = of(Failure, await read(leaderboard, request_attempts=2))
    assert "given up" in failures[-1].cause
    assert len(leaderboard.requests) == 1 + 3 * 2


async def test_a_response_that_never_comes_times_out(leaderboard):
    release = threading.Event()
    leaderboard.override("/kernels", Reply(after=release))
    (failure,) = of(Failure, await read(leaderboard, request_timeout=0.1, request_attempts=1))
    release.set()
    assert "no answer within 0.1 s" in failure.cause


async def test_a_token_opens_the_list(leaderboard, monkeypatch):
    leaderboard.show(row(1, 0.1))
    leaderboard.close_list()
    monkeypatch.setenv("KERNELFEED_SOL_URL", leaderboard.url)
    monkeypatch.setenv("KERNELFEED_SOL_TOKEN", leaderboard.list_token)
    items = await read(leaderboard)
    assert (keys(items), of(Notice, items)) == (["1"], [])


async def test_a_closed_list_without_boards_is_a_failure(leaderboard):
    leaderboard.show(row(1, 0.1))
    leaderboard.close_list()
    (failure,) = of(Failure, await read(leaderboard))
    assert "no board could be read" in failure.cause


async def test_a_list_that_shifts_between_pages_is_not_complete(leaderboard):
    leaderboard.page_cap = 2
    leaderboard.show(*(row(n, 0.1) for n in (5, 4, 3, 2, 1)))
    assert len(of(Complete, await read(leaderboard))) == 1
    leaderboard.override("offset=2", lambda: leaderboard.rows[1].pop(0) and None, times=1)
    items = await read(leaderboard)
    assert (keys(items), of(Complete, items)) == (["5", "4", "2", "1"], [])


async def test_a_bad_page_costs_only_itself(leaderboard):
    leaderboard.page_cap = 2
    leaderboard.show(*(row(n, 0.1) for n in (5, 4, 3, 2, 1)))
    leaderboard.override("offset=2", Reply(b"<html>"))
    items = await read(leaderboard)
    assert (keys(items), of(Complete, items)) == (["5", "4", "1"], [])


async def test_a_list_that_ignores_the_offset_does_not_loop(leaderboard):
    leaderboard.show()
    leaderboard.override("/submissions", Reply.of({"submissions": [row(1, 0.1)], "total": 10**9}))
    (failure,) = of(Failure, await read(leaderboard))
    assert "stopped at 1 of its" in failure.cause


async def test_the_baselines_source_code_is_not_passed_on(leaderboard):
    leaderboard.show(row(1, 0.1))
    (found,) = of(Records, await read(leaderboard))
    assert "not ours to pass on" not in found.context


async def test_a_token_goes_only_to_the_origin_that_it_was_given_for(leaderboard, monkeypatch):
    leaderboard.show(row(1, 0.1))
    monkeypatch.setenv("KERNELFEED_SOL_TOKEN", "secret")
    await read(leaderboard)
    with Leaderboard() as named:
        named.override("", Reply(status=302, headers={"Location": f"{leaderboard.url}/kernels"}))
        monkeypatch.setenv("KERNELFEED_SOL_URL", named.url)
        await read(named)
    assert named.requests[0].headers["Authorization"] == "Bearer secret"
    assert len(leaderboard.requests) > 3
    assert not any("Authorization" in request.headers for request in leaderboard.requests)


async def test_a_scrape_that_is_stopped_is_closed_at_once(leaderboard, stopped_system):
    def stop(_):
        raise asyncio.CancelledError

    leaderboard.show(row(1, 0.05))
    scrape = live_scrape("sol-execbench", ScraperSettings(request_interval=0), leaderboard.url)
    with pytest.raises(asyncio.CancelledError):
        await ScrapePublisher(stopped_system.bus, scrape).run(stop)
    assert scrape.items.ag_frame is None
