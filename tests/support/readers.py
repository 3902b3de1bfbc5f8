"""Readers who ask for something and then take none of it."""

import asyncio
import socket

from kernelfeed.catalog import code_access
from kernelfeed.catalog.artifacts import put_artifacts
from kernelfeed.manifests.digests import digest_bytes

LOG = b"".join(b"%07d\n" % line for line in range(1 << 20))


async def plant_log(database):
    """Gives the path of a public log of 8 MiB."""
    await put_artifacts(database, [("text/plain", LOG)])
    await code_access.grant(database, [digest_bytes(LOG)], code_access.EVERYONE)
    return f"/api/v1/artifacts/{digest_bytes(LOG)}"


async def stall(port, path, *headers):
    """Gives the socket, once the answer has begun."""
    loop, connection = asyncio.get_running_loop(), socket.socket()
    connection.setblocking(False)
    await loop.sock_connect(connection, ("127.0.0.1", port))
    head = "\r\n".join((f"GET {path} HTTP/1.1", "Host: here", *headers, "\r\n"))
    await loop.sock_sendall(connection, head.encode())
    assert await loop.sock_recv(connection, 12) == b"HTTP/1.1 200"
    return connection


def is_cut_off(connection):
    established = 1
    return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != established
