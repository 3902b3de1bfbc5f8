import asyncio

from kernelfeed_api import problems
from tests.support.waiting import until


async def test_a_client_that_leaves_mid_request_is_not_our_fault(stopped_system, monkeypatch):
    codes, answer = [], problems.problem
    monkeypatch.setattr(problems, "problem", lambda *told: codes.append(told[2]) or answer(*told))
    await stopped_system.start("api")
    key, address = (await stopped_system.key())["Authorization"], stopped_system.http.base_url
    _, writer = await asyncio.open_connection(address.host, address.port)
    head = f"POST /api/v1/reruns HTTP/1.1\r\nAuthorization: {key}\r\nContent-Length: 99\r\n\r\n"
    writer.write(head.encode() + b"{")
    writer.close()
    assert await until(lambda: codes) == ["CUT_OFF"]
