from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field

from kernelfeed.errors import KernelfeedError
from kernelfeed.models.base import Page
from kernelfeed.models.events import Event
from kernelfeed.store.cursors import Int64, decode_cursor, encode_cursor
from kernelfeed.store.events import events_after, last_sequence
from kernelfeed_api.access import may_read
from kernelfeed_api.backend import API_PREFIX, Paging, Using

router = APIRouter(prefix=API_PREFIX, tags=["events"], dependencies=[Depends(may_read)])


class EventQuery(Paging):
    after: Int64 = Field(0, description="The `sequence` of the last event that you have.")


@router.get("/events", response_model=Page[Event])
async def list_events(backend: Using, query: Annotated[EventQuery, Query()]) -> Response:
    """Events in order."""
    database = backend.database.pool
    after = decode_cursor(query.cursor, Int64) or query.after
    if after > (last := await last_sequence(database)):
        raise KernelfeedError("POSITION_AHEAD", f"There is no event {after}; the last is {last}.")
    events = await events_after(database, after, query.limit + 1)
    shown, more = events[: query.limit], len(events) > query.limit
    cursor = f'"{encode_cursor(shown[-1][0])}"' if more else "null"
    items = b",".join(body for _, body in shown)
    return Response(
        b'{"items":[%s],"nextCursor":%s}' % (items, cursor.encode()), media_type="application/json"
    )
