import json
import signal

import pytest

from kernelfeed.infra.api_keys import create_key
from tests.support.commands import kernelfeed
from tests.support.events import announce, published
from tests.support.sol import row
from tests.support.waiting import until


@pytest.fixture
async def keyed(announcing, monkeypatch):
    _, secret = await create_key(announcing.database.pool, "test", ["subscribe"])
    monkeypatch.setenv("KERNELFEED_API_KEY", secret)
    return announcing


async def test_one_command_tells_me_when_i_lose_first_place(keyed, leaderboard, receiver):
    await keyed.start("normalizer", "ranker")
    url = f"{receiver.url}/hook"
    await kernelfeed("webhooks", "create", url, "--format", "slack", "--dethroned", "ada")
    rows = []
    for arrival in (row(1, 0.4, "ada"), row(2, 0.2, "ada"), row(3, 0.3, "cy"), row(4, 0.1, "bo")):
        rows.append(arrival)
        leaderboard.show(*rows)
        await keyed.scrape(leaderboard)
    news = (
        "bo took first place from ada on 001-scaled-rmsnorm (NVIDIA B200) "
        "with 100.0 µs, 50.0% better than 200.0 µs."
    )
    (message,) = await receiver.got(1)
    assert message.json()["text"].startswith(news)
    (line,) = (await kernelfeed("watch", "--dethroned", "ada", "--no-follow")).out.splitlines()
    assert news in line


async def test_watch_prints_events_as_they_come_until_it_is_interrupted(announcing, spawn):
    watching = spawn("watch", "--after", 0, "--json", "--author", "ada", "--author", "\x1b[2Jbo")
    ids = await announce(announcing, published("ada"), published("cy"), published("\x1b[2Jbo"))
    await until(lambda: ids[2] in watching.log_file.read_text())
    watching.send(signal.SIGINT)
    await until(lambda: not watching.running)
    printed = [json.loads(line) for line in watching.log_file.read_text().splitlines()]
    assert printed == (await announcing.events())[::2]
    assert watching.child.returncode == 0
    assert "\x1b" not in (await kernelfeed("watch", "--after", 2, "--limit", 1)).out


async def test_watch_names_a_mistake(announcing):
    assert "'run.new' is not" in (await kernelfeed("watch", "--type", "run.new", expect=2)).err
    assert "no event 9" in (await kernelfeed("watch", "--after", 9, expect=1)).err


async def test_a_webhook_is_managed_from_the_command(keyed, receiver):
    made = await kernelfeed("webhooks", "create", f"{receiver.url}/t0ken", "--gpu", "B200")
    (hook,) = (await kernelfeed("webhooks", "--json")).json()
    assert made.out.startswith("whsec_")
    assert "HTTP 204" in (await kernelfeed("webhooks", "test", hook["id"])).out

    receiver.answer("t0ken", 500, 410, 204)
    assert "HTTP 500" in (await kernelfeed("webhooks", "test", hook["id"], expect=1)).err
    await announce(keyed, published())
    await until(lambda: keyed.database.pool.fetchval("SELECT disabled_reason FROM subscriptions"))
    listed = (await kernelfeed("webhooks", "list")).out
    assert "is disabled. It answered HTTP 410" in listed
    assert "t0ken" not in listed
    assert "pending" in (await kernelfeed("webhooks", "deliveries", hook["id"])).out

    await kernelfeed("webhooks", "enable", hook["id"])
    await receiver.got(4, "t0ken")
    assert (await kernelfeed("webhooks", "rotate", hook["id"])).out not in ("", made.out)
    await kernelfeed("webhooks", "replay", hook["id"], "--after", 0)
    assert " " in (await receiver.got(5, "t0ken"))[-1].headers["webhook-signature"]
    await kernelfeed("webhooks", "delete", hook["id"])
    assert await keyed.database.pool.fetchval("SELECT count(*) FROM subscriptions") == 0
