import pytest

from kernelfeed import Client
from kernelfeed.errors import KernelfeedError
from kernelfeed.infra.settings import data_dir


@pytest.fixture
def key_sent(leaderboard):
    """Saves a connection as `up` does, and gives what a server then hears from the client."""

    def ask(saved_url):
        data_dir().mkdir()
        saved = f"KERNELFEED_URL={saved_url}\nKERNELFEED_API_KEY=saved\n"
        (data_dir() / "connection.env").write_text(saved)
        with Client() as client, pytest.raises(KernelfeedError):
            client.status()
        return leaderboard.requests[-1].headers.get("Authorization")

    return ask


def test_the_saved_key_goes_to_the_saved_url(leaderboard, key_sent):
    assert key_sent(leaderboard.url) == "Bearer saved"


def test_the_saved_key_goes_to_its_origin_however_that_is_named(leaderboard, key_sent, monkeypatch):
    monkeypatch.setenv("KERNELFEED_URL", f"{leaderboard.url}/")
    assert key_sent(leaderboard.url.removesuffix("/api")) == "Bearer saved"


@pytest.mark.parametrize(
    "change", [("http:", "https:"), ("127.0.0.1", "127.0.0.2"), ("127.0.0.1:", "127.0.0.1:1/")]
)
def test_the_saved_key_goes_nowhere_else(leaderboard, key_sent, monkeypatch, change):
    monkeypatch.setenv("KERNELFEED_URL", leaderboard.url)
    assert key_sent(leaderboard.url.replace(*change)) is None


def test_a_key_that_is_given_with_a_url_goes_there(leaderboard, key_sent, monkeypatch):
    monkeypatch.setenv("KERNELFEED_URL", leaderboard.url)
    monkeypatch.setenv("KERNELFEED_API_KEY", "given")
    assert key_sent("http://127.0.0.1:1") == "Bearer given"
