"""An embedded Redis or Valkey: on loopback, with a password, and with its append-only file on."""

import asyncio
from pathlib import Path

from redis.asyncio import Redis

from kernelfeed import programs
from kernelfeed.infra.retries import is_outage
from kernelfeed_cli.deployment.redis_users import acl_line
from kernelfeed_cli.embedded import folder
from kernelfeed_cli.embedded.processes import Process, Supervisor

NAME = "redis"
_USERS = ("services", "scraper", "worker")
_SUPPORTED, _FETCHED = range(7, 100), "9"
# The append-only file holds plain commands, since Redis and Valkey cannot read each other's
# snapshots, and either may be the one that is found next time.
_CONFIGURATION = """\
bind 127.0.0.1
port {port}
requirepass {password}
dir .
appendonly yes
appendfsync everysec
aof-use-rdb-preamble no
save ""
maxmemory-policy noeviction
"""


async def start(supervisor: Supervisor, home: Path) -> str:
    """Start it from `home`, and give its URL."""
    lock = await folder.server_lock(home)
    address, configuration = folder.address(home), home / "redis.conf"
    settings = _CONFIGURATION.format(port=address.port, password=address.password)
    users = (acl_line(user, folder.password_of(user, address.password)) for user in _USERS)
    folder.write_secret(configuration, settings + "".join(users))
    url = f"redis://default:{address.password}@127.0.0.1:{address.port}/0"
    folder.write_secret(home / "worker-url", folder.url_as("worker", url))
    log_file = home.parent / "logs" / f"{NAME}.log"
    command = [server_program(), configuration]
    supervisor.start(Process(NAME, command, log_file, options={"cwd": home}, lock=lock))
    async with Redis.from_url(url) as client:
        while True:
            supervisor.raise_if_failing()
            try:
                await client.ping()
                return url
            except Exception as error:
                if not is_outage(error):
                    raise
            await asyncio.sleep(0.02)


def server_program() -> Path:
    # Not resolved: Debian's is a link to a program that goes by the name that it is called by.
    found = programs.installed(programs.on_path("valkey-server", "redis-server"), _SUPPORTED)
    otherwise = "Install it yourself, or set KERNELFEED_REDIS_URL to a server that you run."
    return (
        found or programs.from_conda_forge("valkey-server", _FETCHED, otherwise) / "valkey-server"
    )
