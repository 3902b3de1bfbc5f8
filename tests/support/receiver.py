"""A stand-in for webhook endpoints, on loopback. Each path is an endpoint of its own."""

import asyncio
import json
import socket
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from aiohttp import web

from tests.support.waiting import until

HANG, HANG_UP = "hang", "hang up"


@dataclass(frozen=True)
class Received:
    headers: dict
    query: dict
    body: bytes
    at: float

    def json(self):
        return json.loads(self.body)


class Receiver:
    def __init__(self):
        self.url = None
        self.received = defaultdict(list)
        self.answers = {}
        self.released = asyncio.Event()

    def answer(self, path, *answers):
        """In turn, and the last from then on: a status, `(status, headers)`, or a function."""
        self.answers[path] = list(answers)

    async def got(self, count, path="hook"):
        await until(lambda: len(self.received[path]) >= count)
        return self.received[path]

    def ids(self, path="hook"):
        return [each.headers["webhook-id"] for each in self.received[path]]

    async def handle(self, request):
        path, headers = request.path[1:], {k.lower(): v for k, v in request.headers.items()}
        received = Received(headers, dict(request.query), await request.read(), time.monotonic())
        self.received[path].append(received)
        answers = self.answers.get(path, [204])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        answer = answer(received) if callable(answer) else answer
        if answer == HANG:
            await self.released.wait()
        if answer == HANG_UP:
            request.transport.abort()
        status, headers = answer if isinstance(answer, tuple) else (answer, None)
        return web.Response(status=204 if status in (HANG, HANG_UP) else status, headers=headers)


@asynccontextmanager
async def receiving(ssl_context=None):
    made = Receiver()
    runner = web.ServerRunner(web.Server(made.handle, access_log=None), shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024, ssl_context=ssl_context).start()
    made.url = f"{'https' if ssl_context else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield made
    finally:
        made.released.set()
        await runner.cleanup()


@pytest.fixture
async def receiver():
    async with receiving() as made:
        yield made


@pytest.fixture
def refusing_port():
    """Held by the test and never listened on, so that a connection is refused."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
