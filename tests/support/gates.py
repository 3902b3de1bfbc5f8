"""A gate in front of a server, which a test opens and closes to make an outage."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from kernelfeed_cli.embedded.processes import free_port


class Gate:
    """`url` leads to the server while the gate is open. It starts closed."""

    def __init__(self, server_url):
        self._server, self._port = urlsplit(server_url), free_port()
        user, at, _ = self._server.netloc.rpartition("@")
        self.url = self._server._replace(netloc=f"{user}{at}127.0.0.1:{self._port}").geturl()
        self._listener, self._writers = None, []

    async def open(self):
        self._listener = await asyncio.start_server(self._connect, "127.0.0.1", self._port)

    def close(self):
        for opened in (self._listener, *self._writers):
            if opened:
                opened.close()

    async def _connect(self, reader, writer):
        answers, server = await asyncio.open_connection(self._server.hostname, self._server.port)
        self._writers += [writer, server]
        await asyncio.gather(_pass_on(reader, server), _pass_on(answers, writer))


async def _pass_on(reader, writer):
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
    writer.close()


@pytest.fixture
async def gate(settings, monkeypatch):
    """`gate("REDIS_URL")` puts a gate between that server and the services that start next."""
    made = []

    def put(name):
        made.append(Gate(getattr(settings, name.lower()).get_secret_value()))
        monkeypatch.setenv(f"KERNELFEED_{name}", made[-1].url)
        return made[-1]

    yield put
    for each in made:
        each.close()
