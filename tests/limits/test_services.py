import asyncio
from contextlib import suppress
from dataclasses import replace

import pytest

from kernelfeed.errors import UsageError
from kernelfeed.harness.sandbox import mounts
from kernelfeed.infra import probes
from kernelfeed.infra.settings import Settings
from kernelfeed_cli.embedded.processes import free_port
from tests.support.kernels import example, statuses
from tests.support.reruns import register


def test_the_size_of_a_secrets_file(tmp_path, monkeypatch):
    (tmp_path / "key").write_text("k" * (16 << 10))
    monkeypatch.setenv("KERNELFEED_API_KEY_FILE", str(tmp_path / "key"))
    assert len(Settings.load().api_key) == 16 << 10
    monkeypatch.setenv("KERNELFEED_API_KEY_FILE", "/dev/zero")
    with pytest.raises(UsageError, match="KERNELFEED_API_KEY_FILE: expected one line"):
        Settings.load()


async def test_the_size_of_a_probe():
    async def well():
        return probes.verdict([])

    async def answer_to(size):
        reader, writer = await asyncio.open_connection("127.0.0.1", settings.probe_port)
        writer.write(b"GET /healthz HTTP/1.1\r\nA: ".ljust(size - 4, b"a") + b"\r\n\r\n")
        answer = b""
        with suppress(ConnectionError):
            answer = await reader.read()
        writer.close()
        return answer[:12]

    settings = Settings(probe_port=free_port())
    async with probes.answering(settings, alive=well, ready=well, metrics=well):
        assert [await answer_to(size) for size in (8 << 20, 8 << 10)] == [b"", b"HTTP/1.1 200"]


async def test_the_length_of_a_runners_name(database):
    await register(database, "n" * 100, "o" * 100)
    for name, operator in (("n" * 101, "o"), ("n", "o" * 1_000_000)):
        with pytest.raises(UsageError, match="1 to 100 printable characters"):
            await register(database, name, operator)


@pytest.mark.skipif(not mounts.cuda_home(), reason="needs nvcc")
async def test_a_build_past_its_time_is_a_result(cpu_harness):
    hurried = replace(cpu_harness, limits=replace(cpu_harness.limits, build_seconds=0.01))
    measured = await hurried.measure(example("rmsnorm", "cuda"))
    assert statuses(measured)[0] == "timeout"
    assert "0.01 s" in measured.cases[0].reason
