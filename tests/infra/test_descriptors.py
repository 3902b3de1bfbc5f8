"""A descriptor that is closed twice may by then be another connection's, or another thread's."""

import asyncio
import socket

import pytest


async def test_a_connection_that_is_cancelled_as_it_opens_gives_up_its_descriptor():
    """aiohttp and asyncpg hand the loop a socket, and may be timed out at that moment."""
    loop = asyncio.get_running_loop()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as handed,
    ):

        def cancelled_protocol():
            opening.cancel()
            return asyncio.Protocol()

        opening = asyncio.ensure_future(loop.create_connection(cancelled_protocol, sock=handed))
        with pytest.raises(asyncio.CancelledError):
            await opening
        assert handed.fileno() == -1
