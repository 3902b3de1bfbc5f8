"""The plan that follows events, whatever restarts in between."""

import logging
from collections.abc import Iterator
from typing import Any

import httpx

from kernelfeed.client.calls import bad_response, checked, may_pass, pages, pauses, refusal, send
from kernelfeed.client.steps import Give, Items, Pause, Plan, Receive
from kernelfeed.errors import KernelfeedError
from kernelfeed.models.base import Problem
from kernelfeed.models.events import Event, EventFilter

log = logging.getLogger(__name__)
# Heartbeats are at most 30 s apart, so a connection that is silent for longer is dead.
_TIMEOUT = httpx.Timeout(10, read=45)
_WARNING = b"warning: "


def events(after: int | str | None = None, *, follow: bool = True, **filters: Any) -> Items[Event]:
    """Each event after a `sequence`, once and in order. The filters are those of `EventFilter`.

    It starts from now unless `after` is given, and reconnects for as long as it takes. With
    `follow=False` it starts from the oldest event that is kept, and ends at the newest.
    """
    query = checked(EventFilter, filters).as_query()
    if after is not None:
        query["after"] = after
    return _follow(query) if follow else pages(Event, "/events", **query)


def _follow(query: dict[str, Any]) -> Items[Event]:
    position, waits, said = None, pauses(), set[bytes]()
    while True:
        try:
            yield from _connect(query, position)
            frames = _Frames()
            while chunk := (yield Receive()):
                for frame in frames.feed(chunk):
                    position, waits = frame.get(b"id", position), pauses()
                    if (comment := frame.get(b"", b"")).startswith(
                        _WARNING
                    ) and comment not in said:
                        said.add(comment)
                        log.warning("%s", comment.removeprefix(_WARNING).decode())
                    if frame.get(b"event") == b"problem":
                        raise refusal(Problem.model_validate_json(frame[b"data"]))
                    if b"data" in frame and b"event" not in frame:
                        yield Give(Event.model_validate_json(frame[b"data"]))
        except KernelfeedError as error:
            # A catalog that has never answered is more likely a wrong URL than a restart.
            if position is None or not may_pass(error):
                raise
            log.info("reconnecting: %s", error)
        yield Pause(next(waits))


def _connect(query: dict[str, Any], position: bytes | None) -> Plan[None]:
    headers = {b"Last-Event-ID": position} if position else {}
    response = yield from send(
        "GET", "/events/stream", stream=True, params=query, headers=headers, timeout=_TIMEOUT
    )
    if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
        raise bad_response(response)


class _Frames:
    """Server-sent events as the api writes them. httpx's lines would also end at U+2028."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, chunk: bytes) -> Iterator[dict[bytes, bytes]]:
        *frames, self._unfinished = (self._unfinished + chunk).split(b"\n\n")
        for frame in frames:
            fields = (line.partition(b": ") for line in frame.split(b"\n"))
            yield {name: value for name, _, value in fields}
