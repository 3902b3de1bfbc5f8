"""Each filter picks the same events on every channel, and every channel refuses the same input."""

import asyncio
from uuid import uuid4

import pytest

from kernelfeed import AsyncClient, Client
from kernelfeed.models.events import EventFilter
from kernelfeed_notifier.sequencing import forget_expired
from kernelfeed_notifier.settings import NotifierSettings
from tests.support.commands import kernelfeed
from tests.support.events import (
    ATOM,
    GROUP,
    announce,
    atom,
    entry_ids,
    happened,
    leader_changed,
    published,
    run,
    stream,
)
from tests.support.sol import row
from tests.support.waiting import until

OTHER_GROUP = "sha256:" + "b" * 64


def events():
    rerun = {"id": str(uuid4()), "state": "queued", "operation": "rope", "author": "bo"}
    elsewhere = {"operation": "rope", "comparisonKey": OTHER_GROUP, "source": "lab"}
    return {
        "ada": published("ada"),
        "bo": published("bo", rank=3, gpu="NVIDIA GB200", **elsewhere),
        "cy": published("cy, jr", rank=4, gpu="NVIDIA H100", flags=["FAILS_AUDIT"]),
        "gone": happened("run.retracted", run=run("ada", rank=None), reason="withdrawn"),
        "verified": happened(
            "run.verified", run=run("cy", rank=2, evidence="verified"), rerun=rerun
        ),
        "beaten": leader_changed(run("bo"), run("ada", rank=2)),
        "bettered": leader_changed(run("ada"), run("ada", rank=2)),
        "emptied": leader_changed(None, run("bo", rank=None, **elsewhere), cause="retraction"),
        "rerun": happened("rerun.queued", rerun=rerun | {"hardware": "NVIDIA B200"}),
        "failing": happened("source.failing", source="lab", reason="HTTP 500"),
        "zoe": happened("rerun.finished", rerun=rerun | {"operation": "gelu", "author": "Zoë"}),
    }


PICKS = [
    ({}, "ada bo cy gone verified beaten bettered emptied rerun failing zoe"),
    ({"type": "run.published"}, "ada bo cy"),
    ({"type": "kernelfeed.run.published"}, "ada bo cy"),
    ({"type": "run.retracted,source.failing"}, "gone failing"),
    ({"type": ["rerun.*", "run.verified"]}, "verified rerun zoe"),
    ({"source": "lab"}, "bo emptied failing"),
    ({"operation": "rope"}, "bo emptied rerun"),
    ({"group": OTHER_GROUP}, "bo emptied"),
    ({"group": GROUP.removeprefix("sha256:").upper()}, "ada cy gone verified beaten bettered"),
    ({"gpu": "B200"}, "ada gone verified beaten bettered emptied rerun"),
    ({"gpu": ["nvidia h100", "GB200"]}, "bo cy"),
    ({"gpu": "200"}, ""),
    ({"author": "ada"}, "ada gone beaten bettered"),
    ({"author": "bo"}, "bo beaten emptied rerun"),
    ({"author": "cy, jr"}, "cy"),
    ({"author": "ada", "type": "group.leader_changed"}, "beaten bettered"),
    ({"dethroned": "ada"}, "beaten"),
    ({"dethroned": "bo"}, "emptied"),
    ({"evidence": "verified"}, "verified"),
    ({"type": "Run.Verified", "evidence": "VERIFIED"}, "verified"),
    ({"source": "SOL-ExecBench", "operation": "RMSNorm", "dethroned": "ADA"}, "beaten"),
    ({"author": "ZOE\u0308"}, "zoe"),
    ({"flag": "fails_audit"}, "cy"),
    ({"maxRank": 1}, "ada beaten bettered"),
    ({"maxRank": 3}, "ada bo verified beaten bettered"),
    ({"maxRank": 3, "gpu": "b200", "type": "run.*"}, "ada verified"),
]


async def from_list(system, filters):
    return [event["id"] for event in await system.items("/events", limit=3, **filters)]


async def from_atom(system, filters):
    return entry_ids(await atom(system, **filters))[::-1]


async def from_stream(system, filters):
    last = (await system.get("/status"))["counts"]["events"]
    async with stream(system, after=0, **filters) as opened:
        return [event["id"] for event in await opened.until(last)]


async def from_clients(system, filters):
    async with AsyncClient() as client:
        awaited = [event async for event in client.events(follow=False, **filters)]
    with Client() as client:
        assert await asyncio.to_thread(list, client.events(follow=False, **filters)) == awaited
    return [str(event.id) for event in awaited]


async def from_webhook(system, filters):
    path = uuid4().hex
    asked = {"url": f"{system.receiver.url}/{path}", "filter": filters, "after": 0}
    made = await system.http.post("/subscriptions", json=asked)

    async def sent():
        return (await system.get(f"/subscriptions/{made.json()['id']}"))["lag"] == 0

    await until(sent)
    return system.receiver.ids(path)


CHANNELS = [from_list, from_atom, from_stream, from_clients, from_webhook]


@pytest.fixture
async def channels(announcing, receiver):
    announcing.receiver = receiver
    announcing.http.headers.update(await announcing.key("subscribe"))
    return announcing


def test_every_filter_is_tried():
    tried = {name for filters, _ in PICKS for name in filters}
    assert tried == {field.alias for field in EventFilter.model_fields.values()}


@pytest.mark.parametrize("held", [2000, 1], ids=["from memory", "from Postgres"])
async def test_each_filter_picks_the_same_events_on_every_channel(channels, monkeypatch, held):
    monkeypatch.setattr("kernelfeed.events.log._EVENTS_HELD", held)
    named = events()
    names = dict(zip(await announce(channels, *named.values()), named, strict=True))
    for channel in CHANNELS:
        picked = await asyncio.gather(*(channel(channels, filters) for filters, _ in PICKS))
        for (filters, expected), ids in zip(PICKS, picked, strict=True):
            assert [names[each] for each in ids] == expected.split(), (channel.__name__, filters)


async def test_filters_mean_on_events_what_they_mean_on_runs(channels, leaderboard):
    await channels.start("normalizer", "ranker")
    leaderboard.show(row(1, 0.1, "ada"), row(2, 0.2, "bo"))
    leaderboard.show(row(3, 0.1, "bo"), kernel=2)
    await channels.scrape(leaderboard)
    one = await channels.run_of(1)
    for filters in (
        {"group": one["comparisonKey"][7:15]},
        {"operation": one["operation"]},
        {"gpu": "b200", "author": "bo", "source": "sol-execbench", "evidence": "reported"},
        {"maxRank": 1},
    ):
        runs = {each["id"] for each in await channels.runs(**filters)}
        subjects = {e["id"]: e["subject"] for e in await channels.events("run.published")}
        assert len(runs) == 2
        for channel in CHANNELS:
            ids = await channel(channels, filters | {"type": "run.published"})
            assert {subjects[each] for each in ids} == runs


async def refusals(system, after=None, **filters):
    query = filters if after is None else filters | {"after": after}
    paths = ("/events", "/events.atom", "/events/stream")
    asked = {"url": system.receiver.url, "filter": filters, "after": after}
    responses = [await system.http.get(path, params=query) for path in paths]
    responses.append(await system.http.post("/subscriptions", json=asked))
    if after is not None:
        headers = {"Last-Event-ID": str(after)}
        responses.append(await system.http.get("/events/stream", headers=headers))
    return [response.json() for response in responses]


async def test_bad_input_is_named_on_every_channel(channels):
    for query, code, named in (
        ({"autor": "ada"}, "INVALID_REQUEST", "autor"),
        ({"type": "run.publishd"}, "INVALID_REQUEST", "Did you mean 'run.published'?"),
        ({"source": "sol_execbnech"}, "INVALID_REQUEST", "Did you mean 'sol-execbench'?"),
        ({"evidence": "verifed"}, "INVALID_REQUEST", "Did you mean 'verified'?"),
        ({"type": ""}, "INVALID_REQUEST", "'' is not an event type"),
        ({"evidence": "trusted"}, "INVALID_REQUEST", "evidence"),
        ({"gpu": ""}, "INVALID_REQUEST", "gpu"),
        ({"author": list(map(str, range(21)))}, "INVALID_REQUEST", "at most 20"),
        ({"maxRank": 0}, "INVALID_REQUEST", "maxRank"),
        ({"group": "abcd"}, "GROUP_NOT_FOUND", "abcd"),
        ({"after": "soon"}, "INVALID_REQUEST", "integer"),
        ({"after": -1}, "INVALID_REQUEST", "greater than or equal to 0"),
        ({"after": 2**63}, "INVALID_REQUEST", "less than"),
        ({"after": 1}, "POSITION_AHEAD", "no event 1"),
    ):
        for problem in await refusals(channels, **query):
            assert (problem["code"], named in problem["detail"]) == (code, True), problem


async def test_what_nothing_matches_yet_is_accepted_and_said_on_every_channel(
    channels, leaderboard
):
    await channels.start("normalizer", "ranker")
    leaderboard.show(row(1, 0.1, "Ada"))
    await channels.scrape(leaderboard)
    operation = (await channels.run_of(1))["operation"]
    await announce(channels, published("bo", gpu="NVIDIA L4"))
    # What the catalog holds is known even once its events are gone.
    await channels.database.pool.execute("UPDATE events SET time = '2001-01-01'")
    await forget_expired(channels.database, NotifierSettings())
    known = {"gpu": ["b200", "l4"], "dethroned": ["ADA", "Bo"], "operation": [operation.upper()]}
    assert (await channels.get("/events", **known))["warnings"] == []

    filters = {"operation": f"{operation}s", "gpu": "H100", "author": "cy"}
    asked = {"url": channels.receiver.url, "filter": filters}
    warnings = (made := (await channels.http.post("/subscriptions", json=asked)).json())["warnings"]
    assert warnings == [
        f"Nothing matches the operation '{operation}s' yet. Did you mean '{operation}'?",
        "Nothing matches the GPU 'H100' yet.",
        "Nothing matches the author 'cy' yet.",
    ]
    assert (await channels.get("/events", **filters))["warnings"] == warnings
    assert (await atom(channels, **filters)).findtext("subtitle", None, ATOM) == " ".join(warnings)
    async with stream(channels, **filters) as opened:
        comments = [(await opened.frame())[""] for _ in range(4)]
    assert comments[1:] == [f"warning: {warning}" for warning in warnings]
    assert warnings[2] in (await kernelfeed("watch", "--no-follow", "--author", "cy")).err
    await announce(channels, published("Cy", gpu="NVIDIA H100"))
    assert (await channels.get(f"/subscriptions/{made['id']}"))["warnings"] == warnings[:1]


async def test_a_position_that_is_no_longer_kept_is_an_error_on_every_channel(channels):
    ids = await announce(channels, *(published() for _ in range(5)))
    await channels.database.pool.execute("UPDATE events SET time = '2001-01-01' WHERE sequence < 4")
    await forget_expired(channels.database, NotifierSettings())
    for problem in await refusals(channels, after=2):
        assert (problem["status"], problem["code"]) == (410, "POSITION_GONE")
        assert "The oldest is 4" in problem["detail"]
    assert await from_list(channels, {"after": 3}) == await from_list(channels, {}) == ids[3:]
