"""`kernelfeed up`, with its own embedded servers."""

import os
import signal
import stat
from contextlib import suppress
from urllib.parse import urlsplit

import asyncpg
import psutil
import pytest
from dotenv import dotenv_values
from redis.asyncio import Redis
from redis.exceptions import NoPermissionError

from kernelfeed_cli.serving import SERVICES
from tests.support.commands import kernelfeed
from tests.support.servers import scratch_folder
from tests.support.sol import row
from tests.support.waiting import until

WITH_DATABASE = {"Redis as services", "Postgres", "PGPASSWORD"}


@pytest.fixture
def folder(monkeypatch):
    with scratch_folder() as made:
        monkeypatch.setenv("KERNELFEED_DATA_DIR", str(made))
        monkeypatch.delenv("KERNELFEED_ENCRYPTION_KEY")
        yield made


async def started(spawn):
    up = spawn("up", "--port", 0)
    await until(lambda: "In another terminal" in up.log_file.read_text() or not up.running, 240)
    assert up.running, up.log_file.read_text()
    return up


def process_tree(process):
    return psutil.Process(process.child.pid).children(recursive=True)


def serving(up, service):
    """Any process may end while it is being looked at."""
    found = []
    for child in psutil.Process(up.child.pid).children():
        with suppress(psutil.NoSuchProcess):
            if child.cmdline()[-2:] == ["serve", service]:
                found.append(child)
    return found


def alive(processes):
    def lives(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


def credentials_held(up, written):
    secrets = {
        written["KERNELFEED_DATABASE_URL"]: "Postgres",
        written["KERNELFEED_OWNER_DATABASE_URL"]: "Postgres as its owner",
        written["KERNELFEED_ENCRYPTION_KEY"]: "the encryption key",
        written["KERNELFEED_API_KEY"]: "the admin key",
        os.environ["KERNELFEED_SOL_TOKEN"]: "the source's token",
        os.environ["PGPASSWORD"]: "PGPASSWORD",
        os.environ["KERNELFEED_DATA_DIR"]: "the way to connection.env",
    }
    held = {}
    for service in SERVICES:
        (process,) = serving(up, service)
        variables = process.environ()
        held[service] = {secrets[value] for value in variables.values() if value in secrets}
        held[service].add(f"Redis as {urlsplit(variables['KERNELFEED_REDIS_URL']).username}")
    return held


@pytest.mark.timeout(900)
async def test_up_runs_everything_survives_kills_and_keeps_its_data(folder, spawn, monkeypatch):
    monkeypatch.setenv("KERNELFEED_SOL_TOKEN", "a token")
    monkeypatch.setenv("PGPASSWORD", "a password")
    up = await started(spawn)
    assert "2.20 µs  Geometric" in up.log_file.read_text()
    connection = folder / "connection.env"
    assert stat.S_IMODE(connection.stat().st_mode) == 0o600
    written = dotenv_values(connection)
    names = ("URL", "API_KEY", "DATABASE_URL", "OWNER_DATABASE_URL", "REDIS_URL", "ENCRYPTION_KEY")
    assert set(written) == {f"KERNELFEED_{name}" for name in names}
    postgres = await asyncpg.connect(written["KERNELFEED_DATABASE_URL"])
    assert postgres.get_settings().is_superuser == "off"
    await postgres.close()
    sample = ("runs", "--source", "sol-execbench", "--json")
    runs = (await kernelfeed(*sample)).json()
    assert len(runs) == 12
    assert "already runs" in (await kernelfeed("up", expect=1)).err

    await until(lambda: "Verified: rmsnorm_fast" in up.log_file.read_text(), 240)
    assert credentials_held(up, written) == {
        **dict.fromkeys(("normalizer", "ranker", "scheduler"), WITH_DATABASE),
        **dict.fromkeys(("notifier", "api"), WITH_DATABASE | {"the encryption key"}),
        "scraper": {"Redis as scraper", "the source's token"},
        "worker": {"Redis as worker"},
    }
    async with Redis.from_url((folder / "redis" / "worker-url").read_text()) as as_worker:
        await as_worker.xrange("kernelfeed:results")
        with pytest.raises(NoPermissionError):
            await as_worker.xrange("kernelfeed:events")

    (ranker,) = serving(up, "ranker")
    ranker.kill()
    await until(lambda: [process for process in serving(up, "ranker") if process.pid != ranker.pid])

    children = process_tree(up)
    up.send(signal.SIGKILL)
    await until(lambda: not alive(children))

    up = await started(spawn)
    assert (await kernelfeed(*sample)).json() == runs
    assert len((await kernelfeed("reruns", "--json")).json()) == 6
    for kept in ("KERNELFEED_API_KEY", "KERNELFEED_ENCRYPTION_KEY"):
        assert dotenv_values(connection)[kept] == written[kept]
    children = process_tree(up)
    up.send(signal.SIGINT)
    await until(lambda: not up.running)
    assert (up.child.returncode, alive(children)) == (0, [])


@pytest.mark.slow
async def test_once_scrapes_a_source_and_exits_even_without_a_sandbox(
    folder, leaderboard, monkeypatch
):
    leaderboard.show(row(1, 0.1), row(2, 0.2))
    monkeypatch.setenv("KERNELFEED_SOL_URL", leaderboard.url)
    monkeypatch.setenv("KERNELFEED_BWRAP", str(folder / "missing"))
    done = await kernelfeed("up", "--once", "--port", 0, "--no-sample", "--source", "sol-execbench")
    assert "2 runs (2 ranked) in 1 group" in done.out
    assert done.err.startswith(f"Opening the catalog in {folder}.\nStarting the services.")
    assert "No worker runs here" in done.err
    assert "KERNELFEED_BWRAP" in done.err
