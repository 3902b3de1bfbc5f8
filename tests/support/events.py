"""Made-up events, announced through the real notifier, and readers of their channels."""

import json
from contextlib import asynccontextmanager
from uuid import uuid4
from xml.etree import ElementTree

import pytest

from kernelfeed import AsyncClient
from kernelfeed.events.pending import add_pending, pending_event
from kernelfeed.infra.api_keys import create_key
from kernelfeed.infra.streams import EVENTS_PENDING
from kernelfeed.models.events import EventType
from tests.support.waiting import until

ATOM = {"": "http://www.w3.org/2005/Atom"}
GROUP = "sha256:" + "a" * 64


def run(author="ada", value=25_829, rank=1, **changes):
    return {
        "id": str(uuid4()),
        "digest": "sha256:" + "0" * 64,
        "source": "sol-execbench",
        "externalId": None,
        "operation": "rmsnorm",
        "author": author,
        "implementation": "v1",
        "gpu": "NVIDIA B200",
        "status": "passed",
        "primary": {"metric": "latency", "statistic": "mean", "unit": "ns", "value": value},
        "confidence95": None,
        "comparisonKey": GROUP,
        "rank": rank,
        "groupSize": 9,
        "sourceRank": None,
        "ineligible": [] if rank else ["RETRACTED"],
        "flags": [],
        "evidence": "reported",
        "supersedes": None,
        "supersededBy": None,
        "retractionReason": None,
        "observedAt": "2026-05-01T00:00:00Z",
        "publishedAt": "2026-05-01T00:00:00Z",
    } | changes


def published(*arguments, **changes):
    return happened("run.published", run=run(*arguments, **changes))


def leader_changed(leader, previous, improvement=None, cause="new_run"):
    data = {"leader": leader, "previous": previous, "improvement": improvement, "cause": cause}
    return pending_event(EventType.LEADER_CHANGED, GROUP, data)


def happened(kind, **data):
    about = data.get("run") or data.get("rerun")
    return pending_event(
        EventType(f"kernelfeed.{kind}"), about["id"] if about else data["source"], data
    )


async def announce(system, *pending):
    """Gives their ids once they have their numbers."""
    async with system.database.transaction() as transaction:
        await add_pending(transaction, pending)
    await system.bus.notify(EVENTS_PENDING)
    await system.idle()
    return [str(each["id"]) for each in pending]


def numbers(events):
    return [int(event["sequence"]) for event in events]


class Stream:
    def __init__(self, response):
        self._chunks, self._unread = response.aiter_bytes(), b""

    async def frame(self):
        while b"\n\n" not in self._unread:
            self._unread += await anext(self._chunks)
        frame, self._unread = self._unread.split(b"\n\n", 1)
        return dict(line.split(": ", 1) for line in frame.decode().split("\n"))

    async def until(self, position):
        """The events that come before the stream says that it has reached a position."""
        events = []
        while True:
            frame = await self.frame()
            if "data" in frame:
                events.append(json.loads(frame["data"]))
                assert frame["id"] == events[-1]["sequence"]
            if int(frame["id"]) >= position:
                return events


@asynccontextmanager
async def stream(system, headers=None, **query):
    async with system.http.stream("GET", "/events/stream", params=query, headers=headers) as opened:
        assert opened.is_success, await opened.aread()
        yield Stream(opened)


async def atom(system, url="/events.atom", **query):
    response = await system.http.get(url, params=query or None)
    assert response.is_success, response.text
    assert response.headers["Content-Type"] == "application/atom+xml"
    return ElementTree.fromstring(response.content)


def entry_ids(feed):
    return [each.text.removeprefix("urn:uuid:") for each in feed.iterfind("entry/id", ATOM)]


@pytest.fixture
async def announcing(stopped_system, monkeypatch):
    """The notifier and the api, with quick heartbeats and retries, and webhooks to loopback."""
    monkeypatch.setenv("KERNELFEED_STREAM_HEARTBEAT", "0.1")
    monkeypatch.setenv("KERNELFEED_WEBHOOK_ALLOW", "127.0.0.1")
    monkeypatch.setenv("KERNELFEED_WEBHOOK_RETRIES", "0.05,0.05,0.05")
    await stopped_system.start("notifier", "api")
    return stopped_system


async def restart(system, monkeypatch, **settings):
    await system.stop()
    for name, value in settings.items():
        monkeypatch.setenv(f"KERNELFEED_{name.upper()}", str(value))
    await system.start("notifier", "api")


@pytest.fixture
async def subscriber(announcing):
    """With a key that may subscribe."""
    _, secret = await create_key(announcing.database.pool, "test", ["subscribe"], 10_000)
    async with AsyncClient(announcing.url, secret) as made:
        yield made


async def settled(client, subscription):
    """The subscription, once it has nothing left that it will send."""

    async def done():
        now = await client.subscription(subscription.id)
        return (now.state == "disabled" or not (now.lag or now.pending)) and now

    return await until(done)
