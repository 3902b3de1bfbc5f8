"""Readers who stop reading. What was written for them stays in memory until they are cut off."""

import asyncio
import socket
import struct
import time
from contextlib import suppress
from typing import NamedTuple

from kernelfeed_api.request_limits import BoundedProtocol

MAX_STALLED_BYTES = 24 << 20
# What a request under way holds, beside its unsent bytes.
_REQUEST_BYTES = 96 << 10
# A shorter pause is only a busy network.
_GRACE = 1
_BUFFERED_BYTES = 16 << 10


class _Stall(NamedTuple):
    since: float
    unsent: int


class Stalls:
    """Cuts off a reader who takes nothing for too long, and the longest stalled of too many."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        # Oldest first.
        self._stalled: dict[asyncio.Transport, _Stall] = {}

    def protocol(self) -> type[BoundedProtocol]:
        stalled = self._stalled

        class Watched(BoundedProtocol):
            def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
                super().connection_made(transport)
                transport.set_write_buffer_limits(_BUFFERED_BYTES)
                # Else the kernel takes megabytes for each, which count against a container's limit.
                transport.get_extra_info("socket").setsockopt(
                    socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 4 * _BUFFERED_BYTES
                )

            def pause_writing(self) -> None:
                super().pause_writing()
                unsent = self.transport.get_write_buffer_size()
                stalled[self.transport] = _Stall(time.monotonic(), unsent)

            def resume_writing(self) -> None:
                super().resume_writing()
                stalled.pop(self.transport, None)

            def connection_lost(self, exc: Exception | None) -> None:
                stalled.pop(self.transport, None)
                super().connection_lost(exc)

        return Watched

    async def sweep(self) -> None:
        now = time.monotonic()
        for transport, stall in list(self._stalled.items()):
            if (unsent := transport.get_write_buffer_size()) < stall.unsent:
                del self._stalled[transport]
                self._stalled[transport] = _Stall(now, unsent)
        held = sum(stall.unsent + _REQUEST_BYTES for stall in self._stalled.values())
        for transport, stall in list(self._stalled.items()):
            if now - stall.since < (_GRACE if held > MAX_STALLED_BYTES else self._timeout):
                break
            held -= stall.unsent + _REQUEST_BYTES
            del self._stalled[transport]
            _cut_off(transport)


def _cut_off(transport: asyncio.Transport) -> None:
    """uvloop does not abort a transport that is already closing, and waiting to flush."""
    with suppress(OSError), transport.get_extra_info("socket").dup() as same:
        same.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        same.shutdown(socket.SHUT_RDWR)
    transport.abort()
