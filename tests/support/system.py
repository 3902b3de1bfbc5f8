"""The real services on the real servers. They run as tasks here, to spare each test a start-up."""

import asyncio
import importlib
from contextlib import suppress

import httpx
import pytest

from kernelfeed.catalog.backlog import queues
from kernelfeed.infra.api_keys import create_key
from kernelfeed.models.keys import SCOPES
from kernelfeed.sources.scrapes import live_scrape
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed_cli.embedded.processes import free_port
from kernelfeed_scraper.scrapes import ScrapePublisher
from tests.support.waiting import until


async def all_items(http, path, **query):
    """Every page of a list."""
    items, query = [], {"limit": 500} | query
    while True:
        response = await http.get(path, params=query)
        assert response.is_success, response.text
        page = response.json()
        items += page["items"]
        if page["nextCursor"] is None:
            return items
        query["cursor"] = page["nextCursor"]


class System:
    def __init__(self, database, bus, url):
        self.database, self.bus, self.url = database, bus, url
        # It is plain HTTP, and loading the trusted certificates would slow every test.
        # By default both sides drop an idle connection after 5 s, and a request may meet that.
        limits = httpx.Limits(keepalive_expiry=1)
        self.http = httpx.AsyncClient(
            base_url=f"{url}/api/v1", timeout=60, verify=False, limits=limits
        )
        self._tasks = {}

    @property
    def running(self):
        return list(self._tasks)

    async def start(self, *services):
        """Each reads its settings from the environment as it is now."""
        for name in services:
            if name in self._tasks:
                continue
            app = importlib.import_module(f"kernelfeed_{name}.app")
            self._tasks[name] = asyncio.create_task(app.run())
        if "api" in services:
            await until(self.answers)

    async def stop(self, *services):
        tasks = [self._tasks.pop(name) for name in services or self.running]
        for task in tasks:
            task.cancel()
        for task in tasks:
            with suppress(asyncio.CancelledError):
                await task

    async def answers(self):
        self._raise_if_crashed()
        with suppress(httpx.TransportError):
            return (await self.http.get(f"{self.url}/healthz")).is_success

    async def idle(self):
        async def drained():
            self._raise_if_crashed()
            return not any(queue.lag for queue in await queues(self.database.pool, self.bus))

        await until(drained)

    async def scrape(self, leaderboard, wait=True, name="sol-execbench", **options):
        scrape = live_scrape(name, ScraperSettings.load(), leaderboard.url)
        summary = await ScrapePublisher(self.bus, scrape, **options).run()
        if wait:
            await self.idle()
        return summary

    async def key(self, *scopes, **options):
        """The headers of a new key; with no scopes, an admin's."""
        _, secret = await create_key(self.database.pool, "test", scopes or SCOPES, **options)
        return {"Authorization": f"Bearer {secret}"}

    async def get(self, path, **query):
        response = await self.http.get(path, params=query)
        assert response.is_success, response.text
        return response.json()

    async def items(self, path, **query):
        return await all_items(self.http, path, **query)

    async def runs(self, **filters):
        return await self.items("/runs", **filters)

    async def run_of(self, submission):
        """The one run of a submission that is not superseded."""
        runs = await self.runs(externalId=f"submission/{submission}")
        (current,) = [run for run in runs if not run["supersededBy"]]
        return current

    async def events(self, *kinds):
        events = await self.items("/events")
        return [e for e in events if not kinds or e["type"].removeprefix("kernelfeed.") in kinds]

    def _raise_if_crashed(self):
        for task in self._tasks.values():
            if task.done():
                task.result()


@pytest.fixture
async def stopped_system(database, bus, monkeypatch):
    """No service runs yet, so a test can set variables first, or use processes."""
    port = free_port()
    monkeypatch.setenv("KERNELFEED_PORT", str(port))
    monkeypatch.setenv("KERNELFEED_URL", f"http://127.0.0.1:{port}")
    made = System(database, bus, f"http://127.0.0.1:{port}")
    async with made.http:
        yield made
    await made.stop()


@pytest.fixture
async def system(stopped_system):
    """Without the scheduler, which costs the most to start. The fixture `reruns` adds it."""
    await stopped_system.start("scraper", "normalizer", "ranker", "notifier", "api")
    return stopped_system
