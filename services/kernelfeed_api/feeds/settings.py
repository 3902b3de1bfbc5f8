from typing import Annotated

from pydantic import Field

from kernelfeed.infra.settings import CommaSeparated, Seconds, Settings


class StreamSettings(Settings):
    max_streams: int = Field(
        2000, ge=1, description="The event streams that each api process keeps open at once."
    )
    stream_heartbeat: Seconds = Field(
        15, le=30, description="Seconds between the heartbeats of an event stream."
    )
    stream_origins: Annotated[list[str], CommaSeparated] = Field(
        [], description="Other sites whose pages may open the event stream, or `*` for all."
    )
