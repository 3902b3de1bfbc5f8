"""`kernelfeed:events`. An entry's id is `<sequence>-0`, so writing one twice is impossible."""

from collections.abc import Sequence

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
