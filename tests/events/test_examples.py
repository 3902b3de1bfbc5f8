"""The files in docs/examples, run as the docs say."""

import asyncio
import json
import os
import shutil
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx
import pytest
from aiohttp import web

from kernelfeed_cli.embedded.processes import free_port
from tests.support.events import announce, leader_changed, published, restart, run
from tests.support.lacking import lacking
from tests.support.waiting import until

DOCS = Path(__file__).parents[2] / "docs"


@asynccontextmanager
async def example(name, *arguments, needs=None, **options):
    if needs and not shutil.which(needs):
        lacking(needs)
    child = await asyncio.create_subprocess_exec(
        *([sys.executable] if name.endswith(".py") else []),
        DOCS / "examples" / name,
        *map(str, arguments),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
        **options,
    )
    try:
        yield child
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        await child.wait()


async def line_of(child):
    line = await child.stdout.readline()
    assert line, await child.stderr.read()
    return line.decode().strip()


@pytest.mark.parametrize(
    "name", ["follow.sh", "follow.py", "follow.html", "consume.sh", "receiver.py"]
)
def test_the_docs_show_an_example_as_it_is(name):
    pages = (DOCS / "events.md").read_text() + (DOCS / "webhooks.md").read_text()
    assert (DOCS / "examples" / name).read_text() in pages


async def test_curl_follows_the_stream(announcing):
    elsewhere = leader_changed(run(gpu="NVIDIA H100"), None)
    ids = await announce(announcing, published(), elsewhere, leader_changed(run(), None))
    async with example("follow.sh", needs="curl") as curl:
        while not (line := await line_of(curl)).startswith("data: "):
            pass
    assert json.loads(line.removeprefix("data: "))["id"] == ids[2]


async def test_python_goes_on_from_its_bookmark(announcing, tmp_path):
    bookmark = tmp_path / "bookmark"
    for sequence, author in enumerate(["ada", "bo"], start=1):
        await announce(announcing, published(author))
        async with example("follow.py", cwd=tmp_path) as python:
            assert await line_of(python) == f"{author} rmsnorm 1"
            await until(
                lambda n=sequence: bookmark.exists() and bookmark.read_text()[-1:] == str(n)
            )


async def test_a_browser_resumes_by_itself(announcing, chromium, monkeypatch):
    async def page(_):
        return web.FileResponse(DOCS / "examples/follow.html")

    site = web.ServerRunner(web.Server(page), shutdown_timeout=0.1)
    await site.setup()
    await web.TCPSite(site, "127.0.0.1", 0).start()
    origin = f"http://127.0.0.1:{site.addresses[0][1]}"
    await restart(announcing, monkeypatch, stream_origins=origin)
    tab = await chromium.new_page()
    await tab.goto(f"{origin}/?catalog={announcing.url}")
    await tab.get_by_text("Live").wait_for()
    # It has seen no event yet, and must still know where it was.
    await announcing.stop("api")
    await announce(announcing, published("<b>ada</b>"))
    await announcing.start("api")
    await announce(announcing, published("bo"))
    await tab.get_by_text("bo: ").wait_for()
    shown = await tab.locator("li").all_text_contents()
    await site.cleanup()
    assert shown == ["bo: rmsnorm, rank 1", "<b>ada</b>: rmsnorm, rank 1"]


async def test_redis_cli_takes_up_what_was_unacknowledged_and_reports_a_gap(
    announcing, monkeypatch
):
    await restart(announcing, monkeypatch, event_stream_length=3)
    redis, stream = announcing.bus.redis, "kernelfeed:events"
    ids = await announce(announcing, published("a\\n b"), published())
    await redis.xgroup_create(stream, "mine", "0")
    await redis.xreadgroup("mine", "me", {stream: ">"}, count=1)
    async with example("consume.sh", "mine", needs="redis-cli") as consumer:
        seen = [json.loads(await line_of(consumer))["id"] for _ in range(2)]
        ids += await announce(announcing, published())
        assert [*seen, json.loads(await line_of(consumer))["id"]] == ids
        await announce(announcing, *(published() for _ in range(5)))
        assert await consumer.wait() == 1
        assert b"/api/v1/events?after=3" in await consumer.stderr.read()
    async with example("consume.sh", "mine", 7) as consumer:
        assert int(json.loads(await line_of(consumer))["sequence"]) == 8


async def test_the_receiver_prints_genuine_deliveries_once(announcing, subscriber):
    url = f"http://127.0.0.1:{(port := free_port())}"
    hook = await subscriber.subscribe(url)

    async def refuses_a_forgery():
        with suppress(httpx.TransportError):
            return (await announcing.http.post(url, json={})).status_code == 401

    env = os.environ | {"WEBHOOK_SECRET": hook.secret}
    async with example("receiver.py", port, env=env) as receiver:
        await until(refuses_a_forgery)
        await announce(announcing, published())
        assert await line_of(receiver) == "1 kernelfeed.run.published"
        await subscriber.replay(hook.id, after=0)
        await announce(announcing, leader_changed(run(), None))
        assert await line_of(receiver) == "2 kernelfeed.group.leader_changed"
