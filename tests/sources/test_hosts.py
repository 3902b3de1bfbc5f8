"""Manners towards Hugging Face and GitHub: rate limits, tokens, and asking first."""

import math
import time
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from kernelfeed.sources import liger, registry
from kernelfeed.sources.items import Failure, Revision
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed.sources.source import Fetch
from kernelfeed_scraper.app import Scraper
from tests.support import sites
from tests.support.leaderboard import Reply
from tests.support.mirror import FLASHINFER, LIGER, LIGER_CSV, Mirror, scraped
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def _repositories(mirror):
    mirror.commit(LIGER, {LIGER_CSV: sites.liger_csv([sites.liger_row("liger", 0.01)])})
    mirror.commit(FLASHINFER, sites.flashinfer_files([sites.traced_solution(1, 0.01)]))


def until_reset(status, seconds):
    reset = math.ceil(time.time() + seconds)
    return Reply(status=status, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset})


def on_the_hub(status, seconds):
    return Reply(status=status, headers={"RateLimit": f'"api";r=0;t={seconds}'})


REFUSALS = [
    ("flashinfer", on_the_hub, 429),
    ("liger", until_reset, 429),
    ("liger", until_reset, 403),
]


@pytest.mark.parametrize(("name", "refusal", "status"), REFUSALS)
async def test_a_reset_header_is_honoured(mirror, name, refusal, status):
    mirror.override("/", lambda: refusal(status, 1), times=1)
    assert len((await scraped(name, mirror)).runs) == 1
    refused, retried = mirror.requests[:2]
    assert retried.at - refused.at >= 0.95


@pytest.mark.parametrize(("name", "refusal", "status"), REFUSALS)
async def test_a_distant_reset_ends_the_scrape_and_delays_the_next(mirror, name, refusal, status):
    mirror.override("/", refusal(status, 3000))
    (failure,) = (await scraped(name, mirror)).of(Failure)
    assert (round(failure.rest, -2), len(mirror.requests)) == (3000, 1)


async def test_no_request_follows_the_last_that_a_limit_allows(mirror):
    usual = mirror.reply_to(f"/api/datasets/{FLASHINFER}", {})
    mirror.override("/api/", Reply(usual.body, headers={"RateLimit": '"api";r=0;t=3000'}))
    mirror.requests.clear()
    assert "rate limit is used up" in (await scraped("flashinfer", mirror)).causes[0]
    assert len(mirror.requests) == 1


async def test_a_refusal_that_is_no_rate_limit_is_not_repeated(mirror):
    headers = {"X-RateLimit-Remaining": 59, "X-RateLimit-Reset": int(time.time()) + 3000}
    mirror.override("/", Reply(status=403, headers=headers))
    (failure,) = (await scraped("liger", mirror)).of(Failure)
    assert (failure.cause, failure.rest, len(mirror.requests)) == ("HTTP 403 Forbidden", 0, 1)


async def test_a_token_goes_to_its_own_host_and_follows_no_redirect(mirror, monkeypatch):
    sites.show_gpu_mode(mirror, [sites.site_row(1, 0.001)], [sites.dataset_row(1, 0.001)])
    with Mirror() as hub:
        moved = lambda: Reply(status=302, headers={"Location": hub.paths()[-1] + "?signed"})  # noqa: E731
        hub.override("?signed", lambda: mirror.reply_to(hub.paths()[-1], hub.requests[-1].headers))
        hub.override("/", moved)
        monkeypatch.setenv("KERNELFEED_GPU_MODE_HUB_URL", hub.url)
        monkeypatch.setenv("KERNELFEED_GPU_MODE_TOKEN", "secret")
        assert (await scraped("gpu-mode", mirror)).causes == []
    for request in hub.requests:
        token = None if "?signed" in request.path else "Bearer secret"
        assert request.headers.get("Authorization") == token
    assert {"/leaderboard/7", "/filter"} <= {urlsplit(path).path for path in mirror.paths()}
    assert not any("Authorization" in request.headers for request in mirror.requests)


@pytest.mark.parametrize("source", registry.SOURCES, ids=lambda source: source.name)
def test_a_mirror_stands_for_every_host_that_is_not_set(source, monkeypatch):
    """This only works out addresses, and sends nothing."""
    others = [name for name in source.settings.model_fields if name.endswith("_url")]
    mirrored = Fetch(None, "http://127.0.0.1:1/api", source.settings.load())
    assert {mirrored.url_of(name) for name in others} <= {"http://127.0.0.1:1"}
    monkeypatch.delenv(source.settings.variable("url"))
    real = source.settings.load()
    assert [Fetch(None, real.url, real).url_of(n) for n in others] == [
        getattr(real, n) for n in others
    ]
    hosts = {urlsplit(url).hostname for url in (real.url, *(getattr(real, n) for n in others))}
    assert source.pace.keys() <= hosts


async def test_github_is_not_asked_more_often_than_it_allows(mirror, bus, monkeypatch):
    class Here(liger.fetch.LigerSettings):
        url: str = mirror.url
        files_url: str = mirror.url

    monkeypatch.delenv("KERNELFEED_LIGER_URL")
    monkeypatch.setattr(registry, "SOURCES", [replace(liger.SOURCE, settings=Here)])
    await Scraper(bus, ScraperSettings(scrape_every=1)).scrape_if_due(liger.SOURCE.slug)
    rest = await bus.redis.ttl(f"kernelfeed:scraper:resting:{liger.SOURCE.slug}")
    assert 2 * 3600 / rest < 60


async def test_a_revision_is_remembered_only_if_it_was_read_whole(mirror):
    assert len((await scraped("flashinfer", mirror)).of(Revision)) == 1
    mirror.override("/solutions/", Reply(status=404))
    assert (await scraped("flashinfer", mirror)).of(Revision) == []


async def test_an_unchanged_repository_costs_one_request(system, mirror):
    await system.scrape(mirror, name="liger")
    mirror.requests.clear()
    summary = await system.scrape(mirror, name="liger")
    assert (summary.seen, summary.published, len(mirror.requests)) == (1, 0, 1)
    await system.bus.redis.flushall()
    assert (await system.scrape(mirror, name="liger")).published == 1


async def test_a_repository_that_is_reset_after_a_bad_commit_is_read_again(system, mirror):
    good, bad = (sites.liger_csv([sites.liger_row("liger", ms)]) for ms in (0.01, 0.002))
    for file in (good, bad + b"softmax,cut off", good):
        mirror.commit(LIGER, {LIGER_CSV: file})
        await system.scrape(mirror, name="liger")
    assert [run["primary"]["value"] for run in await system.runs() if run["rank"]] == [10_000]


async def test_the_service_follows_the_sources_that_are_named(stopped_system, mirror, monkeypatch):
    for name in ("LIGER", "FLASHINFER", "KERNELBENCH", "GPU_MODE"):
        monkeypatch.setenv(f"KERNELFEED_{name}_URL", mirror.url)
    monkeypatch.setenv("KERNELFEED_SOURCES", "liger,flashinfer")
    await stopped_system.start("scraper", "normalizer", "ranker", "notifier", "api")

    async def both():
        return len((await stopped_system.get("/status"))["sources"]) == 2

    await until(both)
    assert all("Liger-Kernel" in path or "flashinfer" in path for path in mirror.paths())
