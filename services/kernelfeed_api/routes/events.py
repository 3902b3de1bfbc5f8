from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, FastAPI, Header, Query, Request, Response
from pydantic import ConfigDict, Field
from sse_starlette.sse import AppStatus

from kernelfeed.events.filters import Selector
from kernelfeed.events.log import find_events, kept_events, read_on
from kernelfeed.events.resolution import resolve_filter, warnings_about
from kernelfeed.infra.cursors import Int64, decode_cursor, encode_cursor
from kernelfeed.models.base import Page
from kernelfeed.models.events import Event, EventFilter
from kernelfeed_api.access import Reader, may_read
from kernelfeed_api.backend import API_PREFIX, Paging, Using
from kernelfeed_api.feeds import atom
from kernelfeed_api.feeds.hub import Hub
from kernelfeed_api.feeds.sse import EventStream
from kernelfeed_api.settings import StreamSettings


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # sse-starlette notes a server's exit in a global, which would end a later server's streams.
    AppStatus.should_exit = False
    async with Hub.open(app.state.backend, StreamSettings.load()) as app.state.hub:
        yield


router = APIRouter(
    prefix=API_PREFIX, tags=["events"], dependencies=[Depends(may_read)], lifespan=_lifespan
)


class StreamQuery(EventFilter):
    model_config = ConfigDict(defer_build=False)

    after: Int64 | None = Field(None, description="The `sequence` of the last event that you have.")


class EventQuery(StreamQuery, Paging):
    pass


class Page_Event_(Page[Event]):  # noqa: N801
    # Clients that are generated from the OpenAPI document know it by this name.
    warnings: list[str] = Field(description="Values of the filter that nothing matches yet.")


@router.get("/events", response_model=Page_Event_)
async def list_events(backend: Using, query: Annotated[EventQuery, Query()]) -> Response:
    """Events in order, from the oldest that is kept unless `after` is given."""
    database = backend.database.pool
    wanted, kept = await resolve_filter(database, query), await kept_events(database)
    selector, warnings = Selector(wanted), await warnings_about(database, wanted.as_query())
    after = decode_cursor(query.cursor, Int64) or query.after
    if after is None:
        all_kept = range(kept.forgotten + 1, kept.last + 1)
        events = await find_events(database, selector, all_kept, query.limit + 1)
    else:
        events = await read_on(database, selector, kept.check(after), kept.last, query.limit + 1)
    shown, more = events[: query.limit], len(events) > query.limit
    # Just before the next event, so that what lies between is not searched again.
    cursor = f'"{encode_cursor(events[-1].sequence - 1)}"' if more else "null"
    items = b",".join(body for _, body in shown)
    page = b'{"items":[%s],"nextCursor":%s,"warnings":%s}'
    body = page % (items, cursor.encode(), orjson.dumps(warnings))
    return Response(body, media_type="application/json")


@router.get(
    "/events/stream",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def stream_events(
    request: Request,
    backend: Using,
    key: Reader,
    query: Annotated[StreamQuery, Query()],
    last_event_id: Annotated[Int64 | None, Header(description="It wins over `after`.")] = None,
) -> Response:
    """Server-sent events, from now on unless a position is given."""
    hub: Hub = request.app.state.hub
    hub.require_room()
    database = backend.database.pool
    wanted, kept = await resolve_filter(database, query), await kept_events(database)
    after = query.after if last_event_id is None else last_event_id
    after = kept.last if after is None else kept.check(after)
    warnings = await warnings_about(database, wanted.as_query())
    return EventStream(request, hub, Selector(wanted), after, key, warnings)


@router.get(
    "/events.atom", response_class=Response, responses={200: {"content": {atom.MEDIA_TYPE: {}}}}
)
async def atom_events(backend: Using, query: Annotated[EventQuery, Query()]) -> Response:
    """An Atom feed, newest first."""
    database = backend.database.pool
    wanted, kept = await resolve_filter(database, query), await kept_events(database)
    after = kept.forgotten if query.after is None else kept.check(query.after)
    newest = min(decode_cursor(query.cursor, Int64) or kept.last, kept.last)
    if query.cursor:
        kept.check(newest - 1)
    events = await find_events(
        database, Selector(wanted), range(newest, after, -1), query.limit + 1
    )
    older = None
    if len(events) > query.limit:
        older = query.model_dump(include={"after", "limit"}, exclude_none=True)
        older["cursor"] = encode_cursor(events.pop().sequence)
    warnings = await warnings_about(database, wanted.as_query())
    feed = atom.atom_feed(backend.settings.url, wanted, events, older, warnings)
    return Response(feed, media_type=atom.MEDIA_TYPE)
