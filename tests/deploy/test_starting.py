"""What a service does at start with settings or a database that cannot work."""

import socket
from importlib import import_module
from urllib.parse import urlsplit

import pytest

from kernelfeed.errors import UsageError
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.service import Service
from kernelfeed.infra.settings import Settings
from kernelfeed.sources.sol_execbench.fetch import SolSettings
from kernelfeed_cli.embedded.processes import free_port
from tests.support.commands import kernelfeed

WRONG = "not-the-password"


def with_password(url, password):
    parts = urlsplit(url)
    return parts._replace(
        netloc=f"{parts.username or 'nobody'}:{password}@{parts.hostname}:{parts.port}"
    ).geturl()


async def test_a_malformed_setting_stops_a_service_with_its_name(settings):
    done = await kernelfeed("serve", "ranker", expect=2, env={"KERNELFEED_PROBE_PORT": "http"})
    assert "KERNELFEED_PROBE_PORT: Input should be a valid integer" in done.err


@pytest.mark.parametrize(
    ("service", "name", "spoil", "said"),
    [
        ("ranker", "REDIS_URL", lambda url: "", "is not set"),
        ("ranker", "DATABASE_URL", lambda url: "", "is not set"),
        ("scraper", "REDIS_URL", lambda url: with_password(url, WRONG), "username-password"),
        ("api", "REDIS_URL", lambda url: with_password(url, WRONG), "username-password"),
        ("ranker", "REDIS_URL", lambda url: url + "?socket_timeout=soon", "socket_timeout"),
        ("ranker", "DATABASE_URL", lambda url: with_password(url, WRONG), "password"),
        ("ranker", "DATABASE_URL", lambda url: url + "_absent", "does not exist"),
        ("ranker", "DATABASE_URL", lambda url: url + "?sslmode=maybe", "sslmode"),
    ],
)
async def test_a_url_that_cannot_work_stops_a_service_with_a_sentence(
    stopped_system, settings, monkeypatch, service, name, spoil, said
):
    url = getattr(settings, name.lower()).get_secret_value()
    monkeypatch.setenv(f"KERNELFEED_{name}", spoil(url))
    app = import_module(f"kernelfeed_{service}.app")
    with pytest.raises(UsageError, match=f"KERNELFEED_{name}.*{said}") as refusal:
        await app.run()
    assert WRONG not in str(refusal.value)


async def test_a_wrong_password_stops_a_service_without_consumers_such_as_a_worker(settings):
    wrong = Settings(redis_url=with_password(settings.require_redis_url(), WRONG))
    with pytest.raises(UsageError, match="KERNELFEED_REDIS_URL"):
        async with Bus.open(wrong) as bus:
            await Service("worker", wrong, bus).run()


@pytest.mark.parametrize(("service", "name"), [("api", "PORT"), ("ranker", "PROBE_PORT")])
async def test_a_port_in_use_stops_a_service_with_a_sentence(settings, monkeypatch, service, name):
    with socket.create_server(("127.0.0.1", port := free_port())):
        monkeypatch.setenv(f"KERNELFEED_{name}", str(port))
        with pytest.raises(UsageError, match=f"Port {port} .*in use.*KERNELFEED_{name}"):
            await import_module(f"kernelfeed_{service}.app").run()


async def test_a_database_from_a_newer_release_is_refused_untouched(database, bus, tmp_path):
    await database.pool.execute("INSERT INTO migrations (name) VALUES ('9999_future')")
    applied = "SELECT xmin::text, name FROM migrations ORDER BY name"
    before = await database.pool.fetch(applied)
    for command in (("serve", "normalizer"), ("setup", "--admin-key-file", tmp_path / "key")):
        assert "newer release" in (await kernelfeed(*command, expect=1)).err
    assert await database.pool.fetch(applied) == before
    assert not await database.pool.fetch("SELECT FROM api_keys")
    assert not await bus.redis.keys()


@pytest.mark.parametrize("saved", [b"s3cret", b"s3cret\n", b"\xef\xbb\xbfs3cret\r\n"])
def test_any_secret_can_come_from_a_file(tmp_path, monkeypatch, saved):
    (tmp_path / "token").write_bytes(saved)
    monkeypatch.setenv("KERNELFEED_SOL_TOKEN_FILE", str(tmp_path / "token"))
    assert SolSettings.load().token.get_secret_value() == "s3cret"
    monkeypatch.setenv("KERNELFEED_SOL_TOKEN", "the variable wins")
    assert SolSettings.load().token.get_secret_value() == "the variable wins"


@pytest.mark.parametrize(
    ("saved", "said"),
    [
        (None, "No such file"),
        (b"", "one line"),
        (b"redis://a\nredis://b", "one line"),
        (b"x" * 100_000, "one line"),
        (b"\xff\xfe", "not UTF-8"),
        (b"s3cret", "expected a URL"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_secret_file_is_named_and_never_quoted(tmp_path, monkeypatch, saved, said):
    if saved is not None:
        (tmp_path / "url").write_bytes(saved)
    monkeypatch.setenv("KERNELFEED_REDIS_URL_FILE", str(tmp_path / "url"))
    with pytest.raises(UsageError, match=f"KERNELFEED_REDIS_URL.*{said}") as refusal:
        Settings.load()
    assert "s3cret" not in str(refusal.value)
