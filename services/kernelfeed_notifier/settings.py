from pydantic import Field

from kernelfeed.settings import Settings


class NotifierSettings(Settings):
    event_stream_length: int = Field(
        100_000, gt=0, description="The number of events that `kernelfeed:events` keeps."
    )
