from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, Database
from kernelfeed.reruns.routing import Machine
from kernelfeed.reruns.runners import machines_of
from kernelfeed.reruns.store import changing_reruns
from kernelfeed.reruns.workers import live_workers
from kernelfeed_scheduler.settings import SchedulerSettings


@dataclass(frozen=True)
class Context:
    """What every part of the scheduler works with."""

    settings: SchedulerSettings
    database: Database
    bus: Bus

    def changing(self) -> AbstractAsyncContextManager[Connection]:
        return changing_reruns(self.database, self.bus)

    async def machines(self) -> list[Machine]:
        return await machines_of(self.database.pool, await live_workers(self.bus))
