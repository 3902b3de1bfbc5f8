import asyncio
from contextlib import ExitStack

import pytest

from kernelfeed import AsyncClient
from kernelfeed_api import access, stalls
from tests.limits.trials import holding_less_than
from tests.support.readers import LOG, is_cut_off, plant_log, stall
from tests.support.waiting import until


@pytest.fixture
async def log(database):
    return await plant_log(database.pool)


@pytest.fixture
def start(stopped_system, monkeypatch):
    async def with_settings(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"KERNELFEED_{name.upper()}", str(value))
        await stopped_system.start("api")
        return stopped_system

    return with_settings


@pytest.fixture
def stalled(stopped_system):
    async def reader(*request):
        return opened.enter_context(await stall(stopped_system.http.base_url.port, *request))

    with ExitStack() as opened:
        yield reader


async def test_stalled_downloads_hold_less_than_one_log_and_hold_up_nobody(start, log, stalled):
    system = await start(api_connections=1)
    await stalled(log)
    with holding_less_than(len(LOG)):
        await asyncio.gather(*(stalled(log) for _ in range(40)))
        await system.get("/runs")
    whole = await system.http.get(system.url + log)
    assert (whole.content == LOG, whole.headers["Content-Length"]) == (True, str(len(LOG)))


async def test_downloads_at_once_are_bounded(start, log, stalled):
    system = await start(max_downloads=2)
    first, _ = await stalled(log), await stalled(log)
    refused = await system.http.get(system.url + log)
    assert (refused.status_code, refused.json()["code"]) == (503, "TOO_MANY_DOWNLOADS")
    first.close()

    async def has_room():
        return (await system.http.get(system.url + log)).is_success

    await until(has_room)


async def test_a_reader_who_takes_nothing_is_cut_off(start, log, stalled, database):
    """Of any answer, even one that is all written and only waits to be closed."""
    await database.pool.execute(
        "INSERT INTO manifests (digest, kind, body) VALUES ($1, 'BenchmarkRun', $2)",
        digest := "sha256:" + "a" * 64,
        LOG,
    )
    await start(stall_timeout=0.2)
    readers = [
        await stalled(log),
        await stalled(f"/api/v1/manifests/{digest}", "Connection: close"),
    ]
    await until(lambda: all(map(is_cut_off, readers)))


async def test_the_longest_stalled_make_room(start, log, stalled, monkeypatch):
    monkeypatch.setattr(stalls, "MAX_STALLED_BYTES", 400 << 10)
    await start(stall_timeout=3600)
    readers = [await stalled(log) for _ in range(12)]
    await until(lambda: sum(map(is_cut_off, readers)) >= 9)
    assert not all(map(is_cut_off, readers))


async def test_reads_have_a_rate_limit(start, monkeypatch):
    monkeypatch.setattr(access, "_MINUTE", 3600)
    system = await start(reads_per_minute=2)
    key = await system.key("subscribe")

    async def statuses(*paths, headers=None):
        return [(await system.http.get(path, headers=headers)).status_code for path in paths]

    assert await statuses("/runs", f"{system.url}/", "/runs", system.url) == [200, 200, 429, 429]
    assert await statuses("/runs", "/subscriptions", "/runs", headers=key) == [200, 200, 429]
    assert await statuses("/runs", headers={"Authorization": "Bearer kf_other"}) == [429]
    assert await statuses(f"{system.url}/healthz") == [200]
    assert int((await system.http.get("/runs")).headers["Retry-After"]) > 0


async def test_the_client_waits_out_the_rate_limit(start, monkeypatch):
    monkeypatch.setattr(access, "_MINUTE", 1)
    system = await start(reads_per_minute=1)
    async with AsyncClient(system.url) as client:
        assert [(await client.status()).counts.runs for _ in range(3)] == [0, 0, 0]
