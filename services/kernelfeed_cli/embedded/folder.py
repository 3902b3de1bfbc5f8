"""The data folder: its locks, and the port and password that each server keeps between runs."""

import asyncio
import fcntl
import hmac
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from kernelfeed.errors import ConflictError, KernelfeedError
from kernelfeed_cli.embedded.processes import free_port, is_free

_PREDECESSOR_TIMEOUT = 60


@dataclass(frozen=True)
class Address:
    port: int
    password: str


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "up.lock").open("a")
    except OSError as error:
        raise KernelfeedError(
            "BAD_DATA_DIR", f"{folder} cannot hold the data: {error.strerror}."
        ) from None
    with lock:
        if not _try_lock(lock):
            raise ConflictError(
                "ALREADY_RUNNING",
                f"Kernelfeed already runs from {folder}. Stop it, or give another --data-dir.",
            )
        yield


def restamp(home: Path) -> tuple[str, str]:
    """Its stamp as found, and as left. No copy keeps a file's inode and its time of change."""
    marker = home / "started"

    def stamp() -> str:
        return f"{marker.stat().st_ino}/{marker.stat().st_ctime_ns}"

    found = stamp() if marker.exists() else ""
    marker.touch()
    return found, stamp()


async def server_lock(home: Path) -> IO[str]:
    """A server inherits this lock, so holding it proves that its predecessor has fully ended."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = (home / "server.lock").open("a")
    for _ in range(_PREDECESSOR_TIMEOUT * 10):
        if _try_lock(lock):
            return lock
        await asyncio.sleep(0.1)
    lock.close()
    raise ConflictError("ALREADY_RUNNING", f"A server is still running from {home}.")


def address(home: Path) -> Address:
    """As last time where the port is still free, so that saved URLs keep working."""
    saved = _saved_address(home)
    chosen = Address(
        saved.port if saved and is_free(saved.port) else free_port(),
        saved.password if saved else secrets.token_hex(24),
    )
    write_secret(home / "address.json", json.dumps(asdict(chosen)))
    return chosen


def is_own_url(home: Path, url: str) -> bool:
    saved = _saved_address(home)
    if saved is None:
        return False
    passwords = (saved.password, password_of(urlsplit(url).username or "", saved.password))
    return any(f":{password}@127.0.0.1:" in url for password in passwords)


def url_as(user: str, url: str) -> str:
    """From the URL that a server's `start` gave, to that of a user who may do less."""
    parts = urlsplit(url)
    password = password_of(user, parts.password or "")
    return parts._replace(netloc=f"{user}:{password}@{parts.hostname}:{parts.port}").geturl()


def password_of(user: str, main_password: str) -> str:
    """Derived, so that it lasts as long as the main password and gives nothing of it away."""
    return hmac.new(main_password.encode(), user.encode(), "sha256").hexdigest()


def write_secret(file: Path, text: str) -> None:
    """Readable by its owner alone from the first byte, and never seen half-written."""
    temporary = file.with_name(f".{file.name}.new")
    temporary.unlink(missing_ok=True)
    with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    temporary.replace(file)


def _saved_address(home: Path) -> Address | None:
    file = home / "address.json"
    return Address(**json.loads(file.read_text())) if file.exists() else None


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
