import asyncio
import inspect
import subprocess
import sys
from itertools import islice

import pytest

from kernelfeed import AsyncClient, Client
from kernelfeed.errors import KernelfeedError
from tests.support.certificates import self_signed
from tests.support.events import announce, leader_changed, published, run
from tests.support.receiver import receiving
from tests.support.sol import row
from tests.support.waiting import until


def test_both_clients_have_the_same_calls():
    def calls(client):
        names = [name for name in dir(client) if name[0] != "_" and "close" not in name]
        return {name: inspect.signature(getattr(client, name)) for name in names}

    assert calls(Client) == calls(AsyncClient)
    assert list(inspect.signature(Client().run).parameters) == ["reference"]


def test_importing_a_client_loads_neither_torch_nor_a_server():
    heavy = "torch", "fastapi", "uvicorn", "faststream", "asyncpg", "redis", "aiohttp"
    program = "from kernelfeed import *; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "httpx" in loaded
    assert set(heavy).isdisjoint(loaded)


async def test_both_clients_page_through_typed_models(system, leaderboard):
    leaderboard.show(*(row(n, n / 100) for n in range(1, 211)))
    await system.scrape(leaderboard)
    with Client() as client:
        blocking = await asyncio.to_thread(lambda: list(client.runs(gpu="B200")))
    async with AsyncClient() as client:
        assert [each async for each in client.runs(gpu="B200")] == blocking
        assert len(blocking) == 210
        assert (await client.run(blocking[0].id)).digest == blocking[0].digest
        (change,) = [e async for e in client.events(type="group.leader_changed", follow=False)]
        assert (change.leader.rank, change.previous, change.run) == (1, None, None)
        with pytest.raises(KernelfeedError) as refusal:
            await client.run("ffff")
    assert (refusal.value.code, refusal.value.status) == ("RUN_NOT_FOUND", 404)


async def test_events_resume_by_themselves_after_the_api_was_away(announcing):
    # U+2028 ends a line for httpx, but not for server-sent events.
    await announce(announcing, published("a\u2028b"))
    seen = []

    async def follow():
        async with AsyncClient() as client:
            async for event in client.events(after=0, type="run.published"):
                seen.append(event.run.author)

    following = asyncio.create_task(follow())
    await until(lambda: seen)
    await announcing.stop("api")
    await announce(announcing, leader_changed(run(), None), published("bo"))
    await announcing.start("api")
    await announce(announcing, published("cy"))
    await until(lambda: len(seen) >= 3 or following.done())
    following.cancel()
    assert seen == ["a\u2028b", "bo", "cy"]


async def test_events_refuse_what_waiting_cannot_mend(announcing, refusing_port):
    with Client() as client:
        with pytest.raises(KernelfeedError, match="autor"):
            client.events(autor="ada")
        with pytest.raises(KernelfeedError, match="no event 7"):
            await asyncio.to_thread(list, islice(client.events(after=7), 1))
    nowhere = Client(f"http://127.0.0.1:{refusing_port}")
    with nowhere, pytest.raises(KernelfeedError, match="does not answer"):
        next(nowhere.events())


async def test_https_reaches_a_trusted_server_and_no_other(tmp_path, monkeypatch):
    async with receiving(self_signed(tmp_path / "server.pem")) as server:
        async with AsyncClient(server.url) as client:
            with pytest.raises(KernelfeedError, match="CERTIFICATE_VERIFY_FAILED"):
                await client.status()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
        async with AsyncClient(server.url) as client:
            server.answer("api/v1/status", 404)
            with pytest.raises(KernelfeedError, match="404"):
                await client.status()
    assert len(server.received["api/v1/status"]) == 1
