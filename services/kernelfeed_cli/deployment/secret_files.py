"""A deployment's secrets, in a folder for each holder, so that each can be given only its own."""

import secrets
from pathlib import Path
from urllib.parse import quote, urlsplit

from kernelfeed.errors import KernelfeedError, UsageError
from kernelfeed.infra.encryption import new_key
from kernelfeed.infra.settings import is_url
from kernelfeed.reruns.signing import public_half
from kernelfeed_cli.deployment.redis_users import acl_file
from kernelfeed_cli.embedded.folder import write_secret
from kernelfeed_worker.key import ensure_key

_REDIS_URLS = {
    "services": "services/redis-url",
    "scraper": "scraper/redis-url",
    "worker": "worker/redis-url",
    "subscriber": "operator/subscriber-redis-url",
    "requester": "operator/requester-redis-url",
}
# Their programs run as other users. What keeps these private is who is given the folder.
_FOR_OTHER_PROGRAMS = ("postgres", "redis", "grafana")


def write_secrets(folder: Path, redis: str, postgres: str | None) -> None:
    """Passwords that exist are kept, and all else is written again. Delete one to replace it."""
    _check("--redis", redis, "redis", "rediss")
    if postgres:
        _check("--postgres", postgres, "postgresql", "postgres")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write_redis_users(folder, redis)
        if postgres:
            _write_postgres_roles(folder, postgres)
        ensure_encryption_key(folder / "encryption/encryption-key")
        _password(folder / "grafana/password")
        runner = ensure_key(folder / "worker/runner-key")
        _write(folder / "operator/runner-public-key", public_half(runner))
    except OSError as error:
        raise KernelfeedError(
            "BAD_FOLDER", f"{error.filename} cannot be written: {error.strerror}."
        ) from None


def ensure_encryption_key(file: Path) -> str:
    if not (key := _read(file)):
        _write(file, key := new_key())
    return key


def _write_postgres_roles(folder: Path, postgres: str) -> None:
    owner, file = urlsplit(postgres).username or "kernelfeed", folder / "services/database-url"
    password = quote(_password(folder / "postgres/password"), safe="")
    _write(folder / "setup/owner-database-url", _log_in(postgres, owner, password))
    saved, role = urlsplit(_read(file)), f"{owner}_services"
    # The owner's password must not pass to the services' role.
    kept = saved.password if saved.username == role else None
    _write(file, _log_in(postgres, role, kept or _new_password()))


def _write_redis_users(folder: Path, redis: str) -> None:
    passwords = {"autoscaler": _password(folder / "autoscaler/password")}
    _write(folder / "autoscaler/username", "autoscaler")
    for user, name in _REDIS_URLS.items():
        passwords[user] = urlsplit(_read(folder / name)).password or _new_password()
        _write(folder / name, _log_in(redis, user, passwords[user]))
    _write(folder / "redis/users.acl", acl_file(passwords))


def _check(flag: str, url: str, *schemes: str) -> None:
    if not is_url(url, *schemes) or urlsplit(url).password or not urlsplit(url).hostname:
        raise UsageError("BAD_URL", f"{flag}: expected {schemes[0]}://host:port, with no password.")


def _log_in(url: str, user: str, password: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=f"{user}:{password}@{parts.netloc.rpartition('@')[2]}").geturl()


def _password(file: Path) -> str:
    password = _read(file) or _new_password()
    _write(file, password)
    return password


def _new_password() -> str:
    return secrets.token_hex(24)


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig").strip() if file.exists() else ""


def _write(file: Path, text: str) -> None:
    """With no newline added, since a Kubernetes secret would keep it."""
    file.parent.mkdir(exist_ok=True)
    write_secret(file, text)
    if file.parent.name in _FOR_OTHER_PROGRAMS:
        file.chmod(0o644)
