"""An embedded Postgres: on loopback, with a password, and with fsync on."""

import asyncio
import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

import asyncpg

from kernelfeed import programs
from kernelfeed.errors import KernelfeedError
from kernelfeed.infra.retries import is_outage
from kernelfeed_cli.embedded import folder
from kernelfeed_cli.embedded.processes import Process, Supervisor

NAME = "postgres"
_USER, SERVICES_ROLE = "kernelfeed", "kernelfeed_services"
_SUPPORTED, _FETCHED = range(15, 100), 17
_UNSHARE = ["unshare", "-U", "--map-user=1000", "--map-group=1000"]
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "shared_buffers": "256MB",
    "max_wal_size": "4GB",
    # Shared memory in /dev/shm would be left behind by a kill.
    "dynamic_shared_memory_type": "mmap",
    "log_checkpoints": "off",
}


async def start(supervisor: Supervisor, home: Path) -> str:
    """Start it from `home`, creating its data if need be, and give its URL."""
    lock = await folder.server_lock(home)
    address, data = folder.address(home), home / "data"
    version_file = data / "PG_VERSION"
    binaries = binaries_for(int(version_file.read_text()) if version_file.exists() else None)
    launcher, options = _not_as_root(home)
    if not data.exists():
        _initialise(home, [*launcher, binaries / "initdb"], address.password, options)
    # We hold the lock, so this is stale, though its pid may belong to someone else by now.
    (data / "postmaster.pid").unlink(missing_ok=True)
    settings = _SETTINGS | {"port": str(address.port)}
    command = [*launcher, binaries / "postgres", "-D", data]
    command += [f"--{name}={value}" for name, value in settings.items()]
    log_file = home.parent / "logs" / f"{NAME}.log"
    supervisor.start(Process(NAME, command, log_file, None, signal.SIGINT, options, lock))
    server = f"postgresql://{_USER}:{address.password}@127.0.0.1:{address.port}"
    await _create_database(supervisor, server)
    return f"{server}/{_USER}"


def binaries_for(made_by: int | None) -> Path:
    """Data can be opened only by the major version that made it."""
    # Debian keeps initdb off the PATH.
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"), reverse=True)
    servers = [server.resolve() for server in (*programs.on_path("postgres"), *debian)]
    servers = [server for server in servers if server.with_name("initdb").exists()]
    if found := programs.installed(servers, range(made_by, made_by + 1) if made_by else _SUPPORTED):
        return found.parent
    otherwise = "Install it yourself, or set KERNELFEED_DATABASE_URL to a server that you run."
    return programs.from_conda_forge("postgresql", str(made_by or _FETCHED), otherwise)


def _not_as_root(home: Path) -> tuple[list[str | Path], dict[str, Any]]:
    """Postgres refuses root. A user namespace works from any folder; `nobody` is the fallback."""
    options: dict[str, Any] = {"cwd": home}
    if os.geteuid() != 0:
        return [], options
    owned_by_root = home.stat().st_uid == 0
    if owned_by_root and shutil.which("unshare"):
        probe = subprocess.run([*_UNSHARE, "true"], capture_output=True)
        if probe.returncode == 0:
            return [*_UNSHARE], options
    owner = pwd.getpwnam("nobody") if owned_by_root else pwd.getpwuid(home.stat().st_uid)
    for path in (home, *home.rglob("*")) if owned_by_root else ():
        os.chown(path, owner.pw_uid, owner.pw_gid, follow_symlinks=False)
    home.parent.chmod(home.parent.stat().st_mode | 0o011)
    return [], options | {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}


def _initialise(
    home: Path, initdb: list[str | Path], password: str, options: dict[str, Any]
) -> None:
    """Made under another name first, so that an interrupted start leaves no half-made data."""
    temporary, password_file = home / "data.new", home / "password"
    shutil.rmtree(temporary, ignore_errors=True)
    folder.write_secret(password_file, password)
    shutil.chown(password_file, home.stat().st_uid)
    arguments = ["-U", _USER, "--auth=scram-sha-256", "-E", "UTF8", "--locale=C.UTF-8"]
    try:
        done = subprocess.run(
            [*initdb, "-D", temporary, f"--pwfile={password_file}", *arguments],
            capture_output=True,
            text=True,
            **options,
        )
        cause = done.stderr.strip() if done.returncode else None
    except OSError as error:
        cause = str(error)
    finally:
        password_file.unlink()
    if cause is not None:
        hint = (
            "\nAs root, choose a --data-dir that `nobody` can enter." if "user" in options else ""
        )
        raise KernelfeedError(
            "START_FAILED", f"Postgres could not be set up in {home}:\n{cause}{hint}"
        )
    temporary.rename(home / "data")


async def _create_database(supervisor: Supervisor, server: str) -> None:
    while True:
        supervisor.raise_if_failing()
        try:
            connection = await asyncpg.connect(f"{server}/postgres")
            break
        except Exception as error:
            if not is_outage(error):
                raise
        await asyncio.sleep(0.05)
    try:
        if not await connection.fetchval("SELECT true FROM pg_database WHERE datname = $1", _USER):
            await connection.execute(f"CREATE DATABASE {_USER}")
    finally:
        await connection.close()
