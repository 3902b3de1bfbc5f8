"""What the migration to private code cannot reach: events that are compressed, or in Redis."""

import orjson

from kernelfeed.events import stream
from kernelfeed.events.pending import read_pending, stored_form
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.consumer_groups import unless_gone
from kernelfeed.infra.database import Database, load_queries

SQL = load_queries(__file__)
_ENTRIES_AT_ONCE = 1000

# An entry cannot be changed, so the stream is copied, in one step that its readers cannot see
# into. Each consumer group goes on from the first entry that it has not acknowledged.
_REWRITE = """#!lua
local changed, copy = cjson.decode(ARGV[1]), KEYS[2]
local function field(list, name)
  for i = 1, #list, 2 do if list[i] == name then return list[i + 1] end end
end
redis.call('DEL', copy)
for _, entry in ipairs(redis.call('XRANGE', KEYS[1], '-', '+')) do
  redis.call('XADD', copy, entry[1], 'json', changed[entry[1]] or entry[2][2])
end
for _, group in ipairs(redis.call('XINFO', 'GROUPS', KEYS[1])) do
  local name, position = field(group, 'name'), field(group, 'last-delivered-id')
  local unacknowledged = redis.call('XPENDING', KEYS[1], name)[2]
  if unacknowledged then position = string.format('%.0f-0', unacknowledged:match('%d+') - 1) end
  redis.call('XGROUP', 'CREATE', copy, name, position)
end
redis.call('RENAME', copy, KEYS[1])
"""


async def redact_earlier_events(database: Database, bus: Bus) -> None:
    """Call it before any event is sequenced. Only its first call after the migration does work."""
    async with database.transaction() as transaction:
        last_pending = await transaction.fetchval(SQL["take_events_to_redact"])
        if last_pending is None:
            return
        for row_id, stored in await transaction.fetch(SQL["pending_until"], last_pending):
            whole = orjson.dumps(read_pending(stored))
            public = await transaction.fetchval("SELECT redact_reasons($1)", whole)
            await transaction.execute(
                SQL["rewrite_pending"], row_id, stored_form(orjson.loads(public))
            )
        changed, after = dict[str, str](), "-"
        while entries := await bus.redis.xrange(
            stream.EVENTS_STREAM, after, count=_ENTRIES_AT_ONCE
        ):
            bodies = {name.decode(): fields[b"json"] for name, fields in entries}
            rows = await transaction.fetch(SQL["redacted"], list(bodies), list(bodies.values()))
            changed |= {name: body.decode() for name, body in rows}
            after = f"({entries[-1][0].decode()}"
        if changed:
            with unless_gone():
                keys = (stream.EVENTS_STREAM, f"{stream.EVENTS_STREAM}:copy")
                await bus.redis.eval(_REWRITE, 2, *keys, orjson.dumps(changed))
