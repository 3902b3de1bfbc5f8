"""`kernelfeed:events`. An entry's id is `<sequence>-0`, so writing one twice is impossible."""

from collections.abc import AsyncIterator, Mapping, Sequence

import orjson

from kernelfeed.infra.bus import SOCKET_TIMEOUT, Bus
from kernelfeed.infra.consumer_groups import unless_gone

EVENTS_STREAM = "kernelfeed:events"

# Appends only at the expected head, so neither a second notifier nor a flush can leave a gap.
_APPEND = """#!lua
local head, info = '0-0', redis.pcall('XINFO', 'STREAM', KEYS[1])
for i = 1, #info, 2 do
  if info[i] == 'last-generated-id' then head = info[i + 1] end
end
if head ~= ARGV[1] .. '-0' then return 0 end
for i = 4, #ARGV do
  redis.call('XADD', KEYS[1], string.format('%.0f-0', ARGV[2] + i - 4), 'json', ARGV[i])
end
redis.call('XTRIM', KEYS[1], 'MAXLEN', ARGV[3])
return 1
"""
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


async def head(bus: Bus) -> int:
    """The sequence number of the last event that was written; 0 if there is none."""
    with unless_gone():
        stream = await bus.redis.xinfo_stream(EVENTS_STREAM)
        return int(stream["last-generated-id"].split(b"-")[0])
    return 0


async def append(bus: Bus, *, after: int, first: int, bodies: Sequence[bytes], keep: int) -> bool:
    """Write events numbered from `first`, unless the head is no longer `after`."""
    return bool(await bus.redis.eval(_APPEND, 1, EVENTS_STREAM, after, first, keep, *bodies))


async def wait_for_event(bus: Bus, after: int, seconds: float) -> None:
    """Return once the stream has an event after this one, or the time is up."""
    block = round(min(seconds, SOCKET_TIMEOUT / 2) * 1000) or 1
    await bus.redis.xread({EVENTS_STREAM: f"{after}-0"}, count=1, block=block)


async def entries(bus: Bus) -> AsyncIterator[dict[str, bytes]]:
    """All of them, some at a time, by their ids."""
    after = "-"
    while found := await bus.redis.xrange(EVENTS_STREAM, after, count=_ENTRIES_AT_ONCE):
        yield {name.decode(): fields[b"json"] for name, fields in found}
        after = f"({found[-1][0].decode()}"


async def rewrite(bus: Bus, bodies: Mapping[str, bytes]) -> None:
    """Give the entries with these ids other bodies."""
    if bodies:
        changed = orjson.dumps({name: body.decode() for name, body in bodies.items()})
        with unless_gone():
            await bus.redis.eval(_REWRITE, 2, EVENTS_STREAM, f"{EVENTS_STREAM}:copy", changed)
