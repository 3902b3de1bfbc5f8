"""A secret that is mistyped, or put in the wrong place, is still a secret."""

import socket
import sys
import traceback
from pathlib import Path

import pytest

from kernelfeed import Client
from kernelfeed.errors import UsageError
from kernelfeed_cli.main import main
from kernelfeed_worker.key import ensure_key, read_key
from tests.secrecy.planting import leaks, new_secret

A, B = f"a{new_secret()}", f"b{new_secret()}"
# Each of these ends a URL's password early, unless it is escaped.
AWKWARD = [f"{A}{sign}{B}" for sign in ("", "/", "#", "?", "@", " ", "[", "%")]


@pytest.fixture
def failing(monkeypatch, capfd, refusing_port, leaderboard):
    """All that a command prints as it fails, with a traceback if it ends in one."""

    def run(*arguments, **settings):
        def filled(text):
            return text.replace("CLOSED", f"127.0.0.1:{refusing_port}").replace("OPEN", address)

        address = leaderboard.url.split("/")[2]
        for name, value in settings.items():
            monkeypatch.setenv(f"KERNELFEED_{name.upper()}", filled(value))
        monkeypatch.setattr(sys, "argv", ["kernelfeed", *map(filled, arguments)])
        with pytest.raises((SystemExit, Exception)) as end:
            main()
        crashed = end.type is not SystemExit
        assert crashed or end.value.code
        return "".join([*capfd.readouterr(), *traceback.format_exception(end.value) * crashed])

    return run


@pytest.fixture(autouse=True)
def _no_name_is_looked_up(monkeypatch):
    """A URL that is misread can make a host name of a password."""
    real = socket.getaddrinfo

    def loopback_only(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise AssertionError(f"it looked up {host}")
        return real(host, *rest, **options)

    monkeypatch.setattr("socket.getaddrinfo", loopback_only)


def assert_kept(said, *more):
    assert not leaks(dict(enumerate([A, B, *more])), {"output": said}), said


@pytest.mark.parametrize("password", AWKWARD, ids=lambda text: text[len(A) : -len(B)] or "plain")
@pytest.mark.parametrize(
    ("arguments", "setting", "url"),
    [
        (["keys", "list"], "database_url", "postgresql://me:{}@CLOSED/db"),
        (["scrape", "sol-execbench"], "redis_url", "redis://me:{}@CLOSED"),
        (["runs"], "url", "http://me:{}@CLOSED"),
        (["scrape", "sol-execbench"], "sol_url", "http://me:{}@CLOSED"),
        (["keys", "list"], "database_url_file", "postgresql://me:{}@CLOSED/db"),
    ],
    ids=lambda part: part if isinstance(part, str) and ":" not in part else "",
)
def test_a_password_in_a_setting(failing, arguments, setting, url, password):
    assert_kept(failing(*arguments, **{setting: url.format(password)}))


@pytest.mark.parametrize(
    "url",
    [
        *(f"http://me:{password}@OPEN/gone" for password in AWKWARD),
        f"http://me:{A}@CLOSED/?token={B}",
        f"http://{A}@OPEN/gone#{B}",
        f"http://OPEN/api/kernels?token={A}&mail=me@example.org",
        f"s3://me:{A}@CLOSED/file?token={B}",
    ],
    ids=lambda url: url.replace(A, "A").replace(B, "B"),
)
def test_a_password_or_a_token_in_a_url_to_import(failing, url):
    assert_kept(failing("import", url, "--dry-run"))


@pytest.mark.parametrize("key", [f"kf_{A}\n{B}", f"kf_{A}\r", f"kf_{A}é{B}"], ids=["LF", "CR", "é"])
def test_a_key_that_cannot_be_sent(failing, key):
    assert_kept(failing("runs", url="http://OPEN", api_key=key))


def test_a_key_with_a_line_break_given_to_the_client():
    with pytest.raises(ValueError, match="one line") as refusal:
        Client("http://127.0.0.1", api_key=f"{A}\n{B}")
    assert_kept(str(refusal.value))


def test_a_key_in_place_of_its_file(failing):
    assert_kept(failing("runs", api_key_file=f"kf_{A}"))
    assert_kept(failing("runs", redis_url_file=A))


def test_a_private_key_in_place_of_its_file_or_its_public_half(failing, tmp_path):
    ensure_key(tmp_path / "key")
    pem = (tmp_path / "key").read_text()
    secret = pem.splitlines()[1][22:]
    assert_kept(failing("runners", "add", "r", "--operator", "o", f"--public-key={pem}"), secret)
    with pytest.raises(UsageError, match="in place of its file") as refusal:
        read_key(Path(pem))
    assert_kept(str(refusal.value), secret)
