"""A service's probes, which must tell whether it is consuming."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import pytest

from kernelfeed.infra.service import Service
from kernelfeed.infra.settings import Settings
from kernelfeed_cli import health
from kernelfeed_cli.embedded.processes import free_port
from tests.support.sol import row
from tests.support.waiting import until


@pytest.fixture
async def probe(monkeypatch, _own_environment):
    """Asks the one service that a test starts after it."""
    monkeypatch.setenv("KERNELFEED_PROBE_PORT", str(port := free_port()))
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}") as http:

        async def says(path, text):
            with suppress(httpx.TransportError):
                answer = await http.get(path)
                return text in answer.text and answer

        yield lambda path, text: until(lambda: says(path, text))


async def test_a_service_that_stops_reading_is_unhealthy_though_redis_answers(
    stopped_system, settings, bus, probe, monkeypatch, capsys
):
    await bus.redis.execute_command("ACL SETUSER deaf reset on >word ~* +@all")
    parts = urlsplit(settings.require_redis_url())
    monkeypatch.setenv("KERNELFEED_REDIS_URL", f"redis://deaf:word@{parts.hostname}:{parts.port}")
    assert await asyncio.to_thread(health.main) == 1
    await stopped_system.start("ranker")
    await probe("/readyz", "ok")
    assert await asyncio.to_thread(health.main) == 0

    await bus.redis.execute_command("ACL SETUSER deaf -xreadgroup")
    for path in ("/readyz", "/healthz"):
        answer = await probe(path, "kernelfeed:groups-touched is not being read")
        assert answer.status_code == 503
    await until(lambda: asyncio.to_thread(health.main))
    assert "is not being read" in capsys.readouterr().out

    await bus.redis.execute_command("ACL SETUSER deaf +xreadgroup")
    await probe("/readyz", "ok")


async def test_work_that_keeps_failing_is_unhealthy_though_it_has_no_consumer(settings, bus, probe):
    """A worker reads its stream in such work."""
    mended = asyncio.Event()

    async def read_for_ever():
        if not mended.is_set():
            raise LookupError
        await asyncio.Event().wait()

    service = Service("worker", Settings.load(), bus)
    service.every(1, read_for_ever)
    async with asyncio.TaskGroup() as tasks:
        running = tasks.create_task(service.run())
        assert (await probe("/readyz", "periodic work fails")).status_code == 503
        mended.set()
        await until(lambda: service.healthy)
        running.cancel()


@pytest.mark.parametrize("service", ["normalizer", "ranker"])
async def test_a_service_that_lost_postgres_is_alive_but_not_ready(
    stopped_system, leaderboard, gate, probe, service
):
    await (postgres := gate("DATABASE_URL")).open()
    await stopped_system.start(service)
    await probe("/readyz", "ok")
    postgres.close()
    leaderboard.show(row(1, 0.1))
    await stopped_system.scrape(leaderboard, wait=False)
    assert (await probe("/readyz", "fails: ")).status_code == 503
    assert (await probe("/healthz", "ok")).status_code == 200
    await postgres.open()
    await probe("/readyz", "ok")


@pytest.mark.parametrize("name", ["DATABASE_URL", "REDIS_URL"])
async def test_a_service_that_starts_before_a_server_waits_for_it(
    stopped_system, gate, probe, caplog, name
):
    server = gate(name)
    await stopped_system.start("ranker")
    await until(lambda: caplog.text.count("waiting out an outage") > 2)
    assert await asyncio.to_thread(health.main) == 1
    await server.open()
    await probe("/readyz", "ok")


async def test_the_api_says_which_server_is_out(stopped_system, probe, monkeypatch):
    monkeypatch.setenv("KERNELFEED_REDIS_URL", "redis://127.0.0.1:1")
    await stopped_system.start("api")
    assert (await probe("/readyz", "Redis does not answer")).status_code == 503
    metrics = await probe("/metrics", 'kernelfeed_server_up{server="redis"} 0.0')
    assert 'kernelfeed_server_up{server="postgres"} 1.0' in metrics.text


async def test_private_reads_close_the_public_metrics_but_not_the_probe_ports(
    stopped_system, probe, monkeypatch
):
    monkeypatch.setenv("KERNELFEED_PUBLIC_READS", "false")
    await stopped_system.start("api")
    url = f"{stopped_system.url}/metrics"
    assert (await stopped_system.http.get(url)).status_code == 401
    keyed = await stopped_system.http.get(url, headers=await stopped_system.key("rerun"))
    assert "kernelfeed_queue_lag" in keyed.text
    await probe("/metrics", "kernelfeed_queue_lag")


async def test_requests_are_timed_by_route_and_status(stopped_system, probe):
    await stopped_system.start("api")
    await stopped_system.http.get("/runs/0123456789ab")
    labels = 'http_response_status_code="404",http_route="/api/v1/runs/{reference}"'
    metrics = await probe("/metrics", f"http_server_request_duration_seconds_count{{{labels}}}")
    assert "0123456789ab" not in metrics.text
    assert 'http_route="/healthz"' not in metrics.text
