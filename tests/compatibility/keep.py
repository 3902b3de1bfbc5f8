"""Keep a dump and an export of a small, full catalog, which every later release must open."""

import argparse
import asyncio
import logging
import os
import re
import subprocess
import sys
from contextlib import AsyncExitStack
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database
from kernelfeed.infra.settings import Settings
from kernelfeed_cli.embedded.postgres import binaries_for
from kernelfeed_cli.embedded.processes import free_port
from tests.compatibility.answers import api_answers, command_answers, every_path
from tests.compatibility.releases import RELEASES, Release
from tests.compatibility.story import Story
from tests.support.commands import kernelfeed
from tests.support.imports import catalog_as_seen
from tests.support.leaderboard import Leaderboard
from tests.support.receiver import receiving
from tests.support.servers import ENCRYPTION_KEY, embedded_servers, scratch_folder
from tests.support.system import System

# Only psql knows the first, and only Postgres 17 and newer the second.
_NOT_PORTABLE = re.compile(r"^(\\(un)?restrict |SET transaction_timeout).*\n", re.MULTILINE)
# The tests fill these when they load a dump.
_FILLED_BY_RESTORING = {"event_gaps", "events_to_redact"}


async def keep(release, servers, scratch):
    # Found while KERNELFEED_EMBEDDED still says which Postgres this is.
    pg_dump = binaries_for(None) / "pg_dump"
    settings = _use(servers, scratch)
    await kernelfeed("migrate")
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(Database.open(settings))
        system = System(database, await stack.enter_async_context(Bus.open(settings)), settings.url)
        await stack.enter_async_context(system.http)
        stack.push_async_callback(system.stop)
        await system.start("normalizer", "ranker", "notifier", "scheduler", "api")
        leaderboard = stack.enter_context(Leaderboard())
        story = Story(system, leaderboard, await stack.enter_async_context(receiving()))
        await story.tell()
        await kernelfeed("export", export := scratch / release.export.name)
        facts = {"exported": await catalog_as_seen(system)}
        await story.leave_work_undone()
        facts["api"] = await api_answers(system, await every_path(system))
        facts["commands"] = await command_answers()
        if empty := await _empty_tables(database.pool):
            sys.exit(f"Extend story.py: it puts nothing in {', '.join(empty)}.")
    dump = _dump(pg_dump, servers.postgres_url)
    for path in map(str, (scratch, Path.cwd(), sys.prefix)):
        if path in dump or path.encode().hex() in dump:
            sys.exit(f"The dump holds the path {path}.")
    release.keep(dump, export.read_bytes(), facts | story.held)


def _use(servers, scratch):
    for name in [name for name in os.environ if name.startswith(("KERNELFEED_", "OTEL_"))]:
        del os.environ[name]
    port = free_port()
    settings = {
        "DATA_DIR": scratch,
        "DATABASE_URL": servers.postgres_url,
        "REDIS_URL": servers.redis_url,
        "ENCRYPTION_KEY": ENCRYPTION_KEY,
        "PORT": port,
        "URL": f"http://127.0.0.1:{port}",
        "REQUEST_INTERVAL": 0,
        "WEBHOOK_ALLOW": "127.0.0.1",
        # The failing webhook's retry is always due at once, and never its last.
        "WEBHOOK_RETRIES": ",".join(["1"] * 1000),
    }
    os.environ.update({f"KERNELFEED_{name}": str(value) for name, value in settings.items()})
    return Settings.load()


async def _empty_tables(pool):
    tables = await pool.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    wanted = sorted({name for (name,) in tables} - _FILLED_BY_RESTORING)
    return [name for name in wanted if not await pool.fetchval(f"SELECT count(*) FROM {name}")]


def _dump(pg_dump, url):
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=100", "--encoding=UTF8"]
    dumped = subprocess.check_output([pg_dump, *options, url])
    return _NOT_PORTABLE.sub("", dumped.decode())


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.compatibility.keep", description=__doc__)
    parser.add_argument("--version", default=version("kernelfeed"))
    parser.add_argument("--overwrite", action="store_true", help="only if it was never released")
    options = parser.parse_args()
    release = Release(RELEASES / options.version)
    if release.folder.exists() and not options.overwrite:
        sys.exit(f"{options.version} is kept already. Give a new --version, or --overwrite.")
    logging.disable(logging.WARNING)
    # A worker is named after its host.
    with (
        embedded_servers() as servers,
        scratch_folder() as scratch,
        patch("socket.gethostname", return_value="example"),
    ):
        asyncio.run(keep(release, servers, scratch))
    print(f"Kept {release.folder}.")


if __name__ == "__main__":
    main()
