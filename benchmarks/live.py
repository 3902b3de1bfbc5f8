"""Publishing single raw records as a scraper would, and hearing of them as a subscriber would."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from uuid import uuid4

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.settings import Settings
from kernelfeed.sources.messages import RAW, RawPage
from kernelfeed.sources.sol_execbench import responses

_PATIENCE = 120


class Live:
    def __init__(self, bus):
        self._bus, self._awaited = bus, {}

    async def delay(self, kernel, row, until="run.published"):
        """The seconds from the record's publication to its event, and the event's data."""
        page = RawPage(
            scrape_id=uuid4(),
            source=responses.SOURCE,
            origin="benchmark",
            fetched_at=datetime.now(UTC),
            format=responses.LIST_FORMAT,
            listing=responses.list_of(str(kernel["id"])),
            context=responses.context(responses.kernel(json.dumps({"data": kernel}).encode())),
            records=[responses.list_record(row)],
        )
        heard = self._awaited[f"kernelfeed.{until}", f"submission/{row['id']}"] = asyncio.Future()
        started = time.perf_counter()
        await self._bus.publish(RAW, page)
        arrived, data = await asyncio.wait_for(heard, _PATIENCE)
        return arrived - started, data

    async def listen(self, response):
        async for line in response.aiter_lines():
            if line.startswith("data:"):
                arrived, event = time.perf_counter(), json.loads(line.removeprefix("data:"))
                run = event["data"].get("run") or event["data"].get("leader") or {}
                if heard := self._awaited.pop((event["type"], run.get("externalId")), None):
                    heard.set_result((arrived, event["data"]))


@asynccontextmanager
async def live(system, **filters):
    settings = Settings(redis_url=system.env["KERNELFEED_REDIS_URL"])
    async with (
        Bus.open(settings) as bus,
        system.http.stream("GET", "/events/stream", params=filters) as response,
    ):
        made = Live(bus)
        listening = asyncio.create_task(made.listen(response.raise_for_status()))
        try:
            yield made
        finally:
            listening.cancel()
