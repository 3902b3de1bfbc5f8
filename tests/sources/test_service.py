import asyncio
import threading

import pytest

from kernelfeed.errors import ConflictError
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed_scraper.app import Scraper
from kernelfeed_scraper.source_lock import with_source_lock
from tests.support.leaderboard import Reply
from tests.support.sol import row
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def _following(leaderboard, monkeypatch, _own_environment):
    monkeypatch.setenv("KERNELFEED_SOL_URL", leaderboard.url)


async def test_the_service_follows_a_named_source(stopped_system, leaderboard, monkeypatch):
    monkeypatch.setenv("KERNELFEED_SOL_URL", leaderboard.url)
    monkeypatch.setenv("KERNELFEED_SOURCES", "sol-execbench")
    monkeypatch.setenv("KERNELFEED_SCRAPE_EVERY", "0.1")
    leaderboard.show(row(1, 0.1))
    await stopped_system.start("scraper", "normalizer", "ranker", "api")
    await until(lambda: stopped_system.runs(externalId="submission/1"))
    leaderboard.show(row(2, 0.1), row(1, 0.1))
    assert await until(lambda: stopped_system.runs(externalId="submission/2"))


async def test_two_copies_make_one_pass_between_them(bus, leaderboard):
    leaderboard.show(row(1, 0.1))
    settings = ScraperSettings()
    await asyncio.gather(*(Scraper(bus, settings).scrape_if_due("sol-execbench") for _ in range(2)))
    assert [request.path for request in leaderboard.requests].count("/api/kernels") == 1
    assert 890 < await bus.redis.ttl("kernelfeed:scraper:resting:sol-execbench") <= 900


async def kernels_of_a_scrape(bus, leaderboard):
    leaderboard.requests.clear()
    await bus.redis.delete("kernelfeed:scraper:resting:sol-execbench")
    await Scraper(bus, ScraperSettings()).scrape_if_due("sol-execbench")
    return [each.path[-1] for each in leaderboard.requests if "/kernels/" in each.path]


async def test_a_scrape_begins_where_the_last_was_cut_off_and_goes_round(bus, leaderboard):
    for kernel in (1, 2, 3):
        leaderboard.show(row(kernel, 0.1), kernel=kernel)
    hanging = threading.Event()
    leaderboard.override("/kernels/2", Reply(after=hanging), times=1)
    cut_off = asyncio.create_task(kernels_of_a_scrape(bus, leaderboard))
    await until(lambda: any(each.path.endswith("/kernels/2") for each in leaderboard.requests))
    cut_off.cancel()
    await asyncio.wait([cut_off])
    hanging.set()
    assert await kernels_of_a_scrape(bus, leaderboard) == ["2", "3", "1"]
    assert await kernels_of_a_scrape(bus, leaderboard) == ["1", "2", "3"]


async def test_a_kernel_that_ends_every_pass_does_not_keep_the_others_unread(bus, leaderboard):
    for kernel in (1, 2, 3):
        leaderboard.show(row(kernel, 0.1), kernel=kernel)
    leaderboard.override("/kernels/2", Reply(status=429, headers={"Retry-After": 3600}))
    assert await kernels_of_a_scrape(bus, leaderboard) == ["1", "2"]
    assert await kernels_of_a_scrape(bus, leaderboard) == ["3", "1", "2"]


async def test_a_scraper_that_lost_its_turn_stops(bus):
    async def stall():
        await bus.redis.set("kernelfeed:scraper:turn:a", "another copy")
        await asyncio.Event().wait()

    with pytest.raises(ConflictError, match="took over"):
        await with_source_lock(bus, "a", stall, lease=0.2)
    assert await bus.redis.get("kernelfeed:scraper:turn:a") == b"another copy"


async def test_the_service_leaves_a_scrape_to_the_copy_that_took_over(bus, leaderboard, caplog):
    settings = ScraperSettings(reclaim_after=0.2)
    leaderboard.override("/kernels", Reply(status=500, after=(answered := threading.Event())))
    passing = asyncio.create_task(Scraper(bus, settings).scrape_if_due("sol-execbench"))
    await until(lambda: leaderboard.requests)
    await bus.redis.set("kernelfeed:scraper:turn:sol-execbench", "another copy")
    await passing
    answered.set()
    assert "left to another copy" in caplog.text
