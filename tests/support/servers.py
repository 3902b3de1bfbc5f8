"""A real Postgres and a real Redis: in containers where Docker answers, embedded elsewhere."""

import asyncio
import hashlib
import hmac
import os
import shutil
import tempfile
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import pytest
import yaml

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database
from kernelfeed.infra.schema import migrate
from kernelfeed.infra.settings import Settings
from kernelfeed.sources.registry import SOURCES
from kernelfeed_cli.embedded import postgres, redis
from kernelfeed_cli.embedded.processes import Supervisor
from tests.support.programs import ROOT

TEMPLATE, SCRATCH = "kernelfeed_template", "kernelfeed_test"
# The kept dumps' webhooks are encrypted with it.
ENCRYPTION_KEY = b64encode(b"a key for tests, and for no more").decode()
_MEMORY, _ROOM_NEEDED = Path("/dev/shm"), 6 << 30


@dataclass(frozen=True)
class Servers:
    postgres_url: str
    redis_url: str

    def database_url(self, name):
        return urlsplit(self.postgres_url)._replace(path=f"/{name}").geturl()

    async def fresh_database(self, name, template=TEMPLATE):
        connection = await asyncpg.connect(self.postgres_url)
        try:
            await connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            await connection.execute(
                f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY"
            )
        finally:
            await connection.close()
        return self.database_url(name)


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=3).ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def _in_containers():
    from testcontainers.community.postgres import PostgresContainer
    from testcontainers.community.redis import RedisContainer

    deployed = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    with (
        PostgresContainer(deployed["postgres"]["image"], driver=None) as sql,
        RedisContainer(deployed["redis"]["image"]) as cache,
    ):
        address = f"{cache.get_container_host_ip()}:{cache.get_exposed_port(6379)}"
        yield Servers(sql.get_connection_url(), f"redis://{address}/0")


@contextmanager
def scratch_folder(parent=None):
    """Unlike pytest's own folders, `nobody` can enter it, should Postgres have to run as that."""
    folder = Path(tempfile.mkdtemp(prefix="kernelfeed-test-", dir=parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


@contextmanager
def embedded_servers():
    """In memory where there is room, since making a database for each test writes gigabytes."""
    roomy = _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > _ROOM_NEEDED
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder(_MEMORY if roomy else None))
        supervisor = Supervisor()
        runner = stack.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))
        stack.callback(lambda: runner.run(supervisor.__aexit__()))
        yield Servers(
            runner.run(postgres.start(supervisor, folder / "postgres")),
            runner.run(redis.start(supervisor, folder / "redis")),
        )


async def _spare_the_waits(url):
    """Each test has a new database and a dozen new connections, and none cuts the power."""
    address, salt = urlsplit(url), b"tests"
    # Its own password, with one round of hashing for each connection in place of 4,096.
    salted = hashlib.pbkdf2_hmac("sha256", address.password.encode(), salt, 1)
    client, server = (hmac.digest(salted, key, "sha256") for key in (b"Client Key", b"Server Key"))
    parts = (b64encode(part).decode() for part in (salt, hashlib.sha256(client).digest(), server))
    verifier = "SCRAM-SHA-256$1:{}${}:{}".format(*parts)
    connection = await asyncpg.connect(url)
    try:
        await connection.execute(f"ALTER ROLE CURRENT_USER PASSWORD '{verifier}'")
        await connection.execute("ALTER SYSTEM SET fsync = off")
        await connection.execute("SELECT pg_reload_conf()")
    finally:
        await connection.close()


@pytest.fixture(scope="session")
def servers():
    """One pair for each pytest process. The tests of a process take turns with them."""

    async def make_template(started):
        await _spare_the_waits(started.postgres_url)
        url = await started.fresh_database(TEMPLATE, "template0")
        async with Database.open(Settings(database_url=url)) as database:
            await migrate(database)

    with _in_containers() if docker_answers() else embedded_servers() as started:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(make_template(started))
        yield started


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test may find the developer's catalog, or send anything to their collector."""
    kept = ("KERNELFEED_REFERENCE_DATA", "KERNELFEED_EMBEDDED", "KERNELFEED_BWRAP")
    for name in list(os.environ):
        if name.startswith(("KERNELFEED_", "OTEL_")) and name not in kept:
            monkeypatch.delenv(name)
    monkeypatch.setenv("KERNELFEED_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("KERNELFEED_BUILD_CACHE_DIR", str(tmp_path / "builds"))
    monkeypatch.setenv("KERNELFEED_ENCRYPTION_KEY", ENCRYPTION_KEY)
    # Nothing listens there, so a test that forgets its stand-in fails rather than go outside.
    for source in SOURCES:
        monkeypatch.setenv(source.settings.variable("url"), "http://127.0.0.1:1")
    # The servers have no TLS, and asyncpg would prepare for it at each connection.
    monkeypatch.setenv("PGSSLMODE", "disable")


@pytest.fixture
async def settings(servers, monkeypatch, _own_environment):
    """An empty catalog and an empty Redis. Services and commands find them in the environment."""
    environment = {
        "DATABASE_URL": await servers.fresh_database(SCRATCH),
        "REDIS_URL": servers.redis_url,
        "RECLAIM_AFTER": "2",
        "SWEEP_INTERVAL": "1",
        "REQUEST_INTERVAL": "0",
        "REQUEST_BACKOFF": "0.01",
    }
    for name, value in environment.items():
        monkeypatch.setenv(f"KERNELFEED_{name}", value)
    loaded = Settings.load()
    async with Bus.open(loaded) as opened:
        await opened.redis.flushall()
    return loaded


@pytest.fixture
async def database(settings):
    async with Database.open(settings) as opened:
        yield opened


@pytest.fixture
async def bus(settings):
    async with Bus.open(settings) as opened:
        yield opened
