"""Handing an export's signed results to the scheduler, which judges them."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from functools import partial

from kernelfeed.catalog.ingest.lookups import Lookups
from kernelfeed.infra import presence
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.retries import retry_outages
from kernelfeed.reruns.messages import RESTORED_RESULTS
from kernelfeed.reruns.results import restore_signed_results
from kernelfeed.sources.items import Notice, ScrapeItem, SignedResult
from kernelfeed.text import counted


class Restoration:
    def __init__(self, bus: Bus, lookups: Lookups) -> None:
        self._bus, self._lookups = bus, lookups
        self._by_runner: Counter[str] = Counter()

    async def divert(self, items: AsyncIterator[ScrapeItem]) -> AsyncGenerator[ScrapeItem, None]:
        async for item in items:
            if isinstance(item, SignedResult):
                restore = partial(restore_signed_results, self._bus, [item.row])
                await retry_outages(restore, "restore a signed result")
                self._by_runner[item.runner_key] += 1
            else:
                yield item
        for key, count in self._by_runner.items():
            if not await self._lookups.is_registered(key):
                yield Notice(
                    f"The runner {key}, which signed {counted(count, 'result')}, is not registered "
                    "here, so it verifies nothing. If you trust it, add it with `kernelfeed "
                    "runners add`, and then replay its dead letters."
                )
        if self._by_runner and not await self._has_scheduler():
            yield Notice("No scheduler is running. The signed results wait in its queue.")

    async def settled(self) -> bool:
        if not self._by_runner or not await self._has_scheduler():
            return True
        queued = await self._bus.redis.xlen(RESTORED_RESULTS.name)
        return not queued and not await self._lookups.has_unsettled_results()

    async def _has_scheduler(self) -> bool:
        return bool((await presence.copies(self._bus, ("scheduler",)))["scheduler"])
