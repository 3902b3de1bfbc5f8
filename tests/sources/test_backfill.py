"""A source's history is announced as such, and costs a chat one message."""

from dataclasses import replace

import pytest

from kernelfeed.sources.messages import RAW
from kernelfeed_notifier.webhooks.formats import DIALECTS
from tests.support import sol
from tests.support.events import settled
from tests.support.leaderboard import Reply
from tests.support.sites import dataset_row, show_gpu_mode, site_row


@pytest.fixture
async def following(announcing, monkeypatch):
    monkeypatch.setenv("KERNELFEED_REQUEST_INTERVAL", "0")
    monkeypatch.setenv("KERNELFEED_REQUEST_ATTEMPTS", "1")
    monkeypatch.setitem(DIALECTS, "slack", replace(DIALECTS["slack"], pace=0))
    await announcing.start("normalizer", "ranker")
    return announcing


async def told(system, after=0):
    """The types of the events that are news, and the number of those that are not."""
    events = (await system.events())[after:]
    news = [e["type"].removeprefix("kernelfeed.") for e in events if not e.get("backfill")]
    return sorted(news), len(events) - len(news)


async def test_a_first_scrape_is_one_message_in_chat_and_whole_elsewhere(
    following, subscriber, receiver, leaderboard
):
    hooks = {
        path: await subscriber.subscribe(f"{receiver.url}/{path}", **asked)
        for path, asked in {
            "program": {},
            "chat": {"format": "slack"},
            "records": {"format": "slack", "type": "group.leader_changed", "gpu": "B200"},
            "mine": {"format": "slack", "dethroned": "ada"},
            "reruns": {"format": "slack", "type": "rerun.*"},
            "elsewhere": {"format": "slack", "source": "liger-kernel-bench"},
        }.items()
    }
    rows = [sol.row(n, 1 / n) for n in range(1, 31)]
    leaderboard.show(*rows)
    await following.scrape(leaderboard)
    leaderboard.show(*rows, sol.row(40, 0.01))
    await following.scrape(leaderboard)
    for hook in hooks.values():
        await settled(subscriber, hook)

    events = [each.json() for each in receiver.received["program"]]
    assert [int(event["sequence"]) for event in events] == [*range(1, 35)]
    assert [event.get("backfill", False) for event in events].count(True) == 31
    summary = "The catalog took in 30 earlier runs from sol-execbench."
    said = {
        path: [each.json()["text"] for each in receiver.received[path]]
        for path in hooks
        if path != "program"
    }
    assert said["chat"][0].startswith(summary)
    assert [text.split()[:2] for text in said["chat"][1:]] == [
        ["user-40", "published"],
        ["user-40", "took"],
    ]
    assert said["records"] == [said["chat"][0], said["chat"][2]]
    assert said["mine"] == said["reruns"] == said["elsewhere"] == []


async def test_what_a_failed_first_scrape_missed_is_history_and_what_it_read_is_followed(
    following, leaderboard
):
    leaderboard.override("/", Reply(status=503), times=1)
    leaderboard.override("kernel_id=2", Reply(status=503))
    leaderboard.show(sol.row(1, 0.2))
    leaderboard.show(sol.row(2, 0.2), kernel=2)
    for _ in range(2):
        await following.scrape(leaderboard)
    assert await told(following) == (["source.backfilled", "source.failing"], 2)

    leaderboard.mend()
    leaderboard.show(sol.row(1, 0.2), sol.row(3, 0.3))
    await following.scrape(leaderboard)
    assert await told(following, 4) == (
        ["run.published", "source.backfilled", "source.recovered"],
        2,
    )

    leaderboard.show(sol.row(4, 0.2), kernel=3)
    await following.scrape(leaderboard)
    assert await told(following, 9) == (["group.leader_changed", "run.published"], 0)


async def test_the_end_of_a_scrape_may_be_stored_before_its_pages(following, leaderboard):
    await following.stop("normalizer")
    leaderboard.show(sol.row(1, 0.2), sol.row(2, 0.1))
    await following.scrape(leaderboard, wait=False)
    redis = following.bus.redis
    entries = await redis.xrange(RAW.name)
    await redis.xdel(RAW.name, *(entry_id for entry_id, _ in entries))
    await following.start("normalizer")
    for _, fields in [*reversed(entries), entries[-1]]:
        await redis.xadd(RAW.name, fields)
        await following.idle()
    assert await told(following) == (["source.backfilled"], 3)


async def test_a_contest_that_reaches_the_dataset_is_history(following, mirror):
    shown = [site_row(3, 0.003, "ada")]
    show_gpu_mode(mirror, shown)
    await following.scrape(mirror, name="gpu-mode")
    before = len(await following.events())
    steps = [dataset_row(n, 0.009 / n, "ada") for n in (1, 2)]
    show_gpu_mode(mirror, shown, [*steps, dataset_row(3, 0.003, "ada")])
    await following.scrape(mirror, name="gpu-mode")
    assert await told(following, before) == (["source.backfilled"], 4)

    # Where both gain a leader at once, it is news once.
    before, best = len(await following.events()), (4, 0.001, "bo")
    kept = [*steps, dataset_row(3, 0.003, "ada"), dataset_row(*best)]
    show_gpu_mode(mirror, [*shown, site_row(*best)], kept)
    await following.scrape(mirror, name="gpu-mode")
    news, _ = await told(following, before)
    assert news == ["group.leader_changed", "run.published", "source.backfilled"]
