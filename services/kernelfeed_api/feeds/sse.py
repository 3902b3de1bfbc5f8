"""One stream of server-sent events."""

from collections.abc import AsyncIterator, Sequence

from fastapi import Request
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.types import Receive, Scope, Send

from kernelfeed.errors import KernelfeedError
from kernelfeed.events.filters import Selector
from kernelfeed.models.events import format_sequence
from kernelfeed.models.keys import ApiKey
from kernelfeed.text import printable
from kernelfeed_api.feeds.hub import Hub
from kernelfeed_api.problems import problem

_RECONNECT_MS = 1000


class EventStream(EventSourceResponse):
    """Its first frame and its heartbeats have an `id` too, so a reader always has a position."""

    def __init__(
        self,
        request: Request,
        hub: Hub,
        selector: Selector,
        after: int,
        key: ApiKey | None,
        warnings: Sequence[str],
    ) -> None:
        self._request, self._hub, self._selector = request, hub, selector
        self._position, self._key_id, self._warnings = after, key.id if key else None, warnings
        settings, origin = hub.settings, request.headers.get("Origin")
        shared = origin and not {"*", origin}.isdisjoint(settings.stream_origins)
        super().__init__(
            self._frames(),
            headers={"Access-Control-Allow-Origin": origin} if origin and shared else None,
            ping=settings.stream_heartbeat,
            ping_message_factory=lambda: self._bookmark("heartbeat"),
            sep="\n",
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Before the status is sent, so that a crowd that arrives together cannot all get in.
        with self._hub.reader(self._key_id):
            await super().__call__(scope, receive, send)

    async def _frames(self) -> AsyncIterator[bytes | ServerSentEvent]:
        yield self._bookmark("connected", retry=_RECONNECT_MS)
        for warning in self._warnings:
            # A comment, since a program that takes each `data` for an event must not see it.
            yield self._bookmark(f"warning: {printable(warning)}")
        try:
            while True:
                events, position = await self._hub.next_batch(
                    self._selector, self._position, self._key_id
                )
                if events:
                    yield b"".join(b"id: %020d\ndata: %s\n\n" % event for event in events)
                # Only now, or a heartbeat could vouch for events that were never written.
                self._position = position
        except KernelfeedError as error:
            body = problem(self._request, error.status, error.code, str(error)).body
            yield b"event: problem\ndata: %s\n\n" % body

    def _bookmark(self, comment: str, retry: int | None = None) -> ServerSentEvent:
        position = format_sequence(self._position)
        return ServerSentEvent(comment=comment, id=position, retry=retry, sep="\n")
