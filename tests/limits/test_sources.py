import gzip
import json
from dataclasses import replace
from itertools import pairwise
from urllib.parse import urlsplit

import pytest
import zstandard

from kernelfeed.sources import registry, sol_execbench
from kernelfeed.sources.http import MAX_REDIRECTS
from kernelfeed.sources.items import Complete, Failure
from kernelfeed.sources.scrapes import live_scrape
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed.sources.sol_execbench import fetch
from kernelfeed.sources.sol_execbench.fetch import SolSettings
from kernelfeed_scraper.scrapes import KEPT_BYTES
from tests.limits.trials import holding_less_than
from tests.support.imports import imported
from tests.support.leaderboard import Reply
from tests.support.sol import row

MOST = ScraperSettings.model_fields["response_max_bytes"].default
INDEX = json.dumps({"data": {"kernels": [{"id": 1}]}}).encode()
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture
def outcome(leaderboard):
    """Of a scrape whose index is answered so: its failures' causes, and its complete lists."""
    leaderboard.show(row(1, 0.1))

    async def of_a_scrape(*replies):
        leaderboard.mend()
        for reply in replies:
            leaderboard.override("/kernels", reply, times=1)
        settings = ScraperSettings(request_interval=0, request_attempts=1)
        found = [f async for f in live_scrape("sol-execbench", settings, leaderboard.url).items]
        causes = [each.cause for each in found if isinstance(each, Failure)]
        return causes, sum(isinstance(each, Complete) for each in found)

    return of_a_scrape


async def test_the_size_of_a_response(outcome):
    assert await outcome(Reply(INDEX.ljust(MOST))) == ([], 1)
    assert await outcome(Reply(gzip.compress(INDEX.ljust(MOST), 1), headers=GZIP)) == ([], 1)
    too_large = ([f"the response is larger than {MOST:,} bytes"], 0)
    assert await outcome(Reply(INDEX.ljust(MOST + 1))) == too_large
    bomb = gzip.compress(bytes(6 * MOST))
    with holding_less_than(4 * MOST):
        assert await outcome(Reply(bomb, headers=GZIP)) == too_large


async def test_an_encoding_that_was_not_asked_for_is_not_expanded(outcome):
    bomb = zstandard.compress(bytes(MOST)) * 1000
    with holding_less_than(MOST):
        (cause,), _ = await outcome(Reply(bomb, headers={"Content-Encoding": "zstd"}))
    assert "not JSON" in cause


async def test_redirects(outcome, leaderboard):
    """The body of each is promised and never sent, so reading one would time out."""
    moved = Reply(status=302, headers={"Location": "/api/kernels", "Content-Length": 1 << 40})
    assert await outcome(*[moved] * MAX_REDIRECTS) == ([], 1)
    endless = f"it redirects more than {MAX_REDIRECTS} times"
    assert await outcome(*[moved] * 1000) == ([endless], 0)
    (fault,) = (await imported(f"{leaderboard.url}/kernels", dry_run=True))["faults"]
    assert endless in fault


async def test_the_rows_of_a_list(outcome, leaderboard, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_LIST_ROWS", 300)
    leaderboard.show(*(row(n, 0.1) for n in range(300)))
    assert await outcome() == ([], 1)
    leaderboard.show(*(row(n, 0.1) for n in range(3000)))
    assert await outcome() == (["the list stopped at 400 of its 3000 rows"], 0)


async def test_the_live_site_is_never_asked_faster(leaderboard, monkeypatch):
    class Here(SolSettings):
        url: str = leaderboard.url

    monkeypatch.delenv("KERNELFEED_SOL_URL")
    pace = sol_execbench.SOURCE.pace[urlsplit(SolSettings.model_fields["url"].default).hostname]
    source = replace(sol_execbench.SOURCE, name="here", settings=Here, pace={"127.0.0.1": pace})
    monkeypatch.setattr(registry, "SOURCES", [source])
    leaderboard.show(row(1, 0.1))
    async for _ in live_scrape("here", ScraperSettings(request_interval=0)).items:
        pass
    least = ScraperSettings().request_interval
    assert min(b.at - a.at for a, b in pairwise(leaderboard.requests)) >= least - 0.001


async def test_what_a_dead_letter_keeps_of_a_response(stopped_system, leaderboard):
    await stopped_system.start("normalizer", "ranker", "notifier")
    for kernel, size in ((1, KEPT_BYTES - 1), (2, 10 * KEPT_BYTES)):
        leaderboard.show(kernel=kernel)
        leaderboard.override(f"/kernels/{kernel}", Reply(b"x" * size))
    await stopped_system.scrape(leaderboard)
    kept = await stopped_system.database.pool.fetch("SELECT length(content) FROM dead_letters")
    assert sorted(size for (size,) in kept) == [KEPT_BYTES - 1, KEPT_BYTES]
