"""The scheduler's settings, and what each of its handlers works with."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, Database
from kernelfeed.infra.settings import CommaSeparated
from kernelfeed.reruns.store import changing_reruns
from kernelfeed.reruns.submit import SubmitSettings
from kernelfeed.reruns.verdicts import DEFAULT_TOLERANCE


class SchedulerSettings(SubmitSettings):
    rerun_tolerance: float = Field(
        DEFAULT_TOLERANCE,
        ge=0,
        le=10,
        description="How much slower than claimed a rerun may be and still confirm: 0.1 is 10%.",
    )
    rerun_leaders: Annotated[list[str], CommaSeparated] = Field(
        default_factory=list,
        description="Sources whose new leaders are rerun unasked, where their bundle is stored.",
    )


@dataclass(frozen=True)
class Context:
    """What every part of the scheduler works with."""

    settings: SchedulerSettings
    database: Database
    bus: Bus

    def changing(self) -> AbstractAsyncContextManager[Connection]:
        return changing_reruns(self.database, self.bus)
