"""A TCP proxy on loopback whose connections can be cut or stalled."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from kernelfeed_cli.embedded.processes import free_port


class Proxy:
    def __init__(self, url):
        self._target, self._port = urlsplit(url), free_port()
        credentials, _, _ = self._target.netloc.rpartition("@")
        self.url = self._target._replace(netloc=f"{credentials}@127.0.0.1:{self._port}").geturl()
        self.flowing = asyncio.Event()
        self.flowing.set()
        # While this is set, one side is not told that the other has hung up.
        self.lingers, self.hang_ups = False, 0
        self._ends = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", self._port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.flowing.set()
        self.cut()

    def cut(self):
        for writer in list(self._ends):
            writer.transport.abort()

    async def _connect(self, reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target.port)
        except OSError:
            writer.transport.abort()
            return
        with suppress(asyncio.CancelledError):
            await asyncio.gather(self._pipe(reader, far_writer), self._pipe(far_reader, writer))

    async def _pipe(self, reader, writer):
        self._ends.add(writer)
        with suppress(OSError):
            while chunk := await reader.read(1 << 16):
                await self.flowing.wait()
                if writer.is_closing():
                    break
                writer.write(chunk)
                await writer.drain()
        self.hang_ups += 1
        if not self.lingers:
            self._ends.discard(writer)
            writer.close()
