from typing import Annotated

from pydantic import Field

from kernelfeed.events.addresses import GuardSettings
from kernelfeed.infra.settings import CommaSeparated, Seconds

_Days = Annotated[float, Field(gt=0, le=36_500)]
_Wait = Annotated[float, Field(gt=0, le=30 * 86_400)]


class NotifierSettings(GuardSettings):
    event_stream_length: int = Field(
        100_000, gt=0, description="The number of events that `kernelfeed:events` keeps."
    )
    event_retention_days: _Days = Field(90, description="Days for which an event is kept.")
    delivery_retention_days: _Days = Field(
        7, description="Days for which a webhook's log keeps a delivery that has ended."
    )
    webhook_timeout: Seconds = Field(15, description="Seconds that an endpoint has to answer.")
    webhook_retries: Annotated[list[_Wait], CommaSeparated] = Field(
        [5, 300, 1800, 7200, 18_000, 36_000, 36_000],
        description="Seconds before each retry of a delivery.",
    )
