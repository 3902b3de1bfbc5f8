from typing import Annotated

from pydantic import Field

from kernelfeed.infra.settings import CommaSeparated, Port, Seconds, Settings


class ApiSettings(Settings):
    port: Port = Field(8000, description="The port that the api listens on.")
    public_reads: bool = Field(True, description="If false, reading needs a key too.")
    api_connections: int = Field(8, ge=1, description="Each api process's Postgres connections.")
    reads_per_minute: int = Field(
        6000, ge=1, description="Reads that each api process takes from one address, or one key."
    )
    max_downloads: int = Field(
        1000, ge=1, description="The artifacts that each api process sends at once."
    )
    stall_timeout: Seconds = Field(
        30, description="Seconds for which a reader may take none of an answer."
    )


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


class PageSettings(Settings):
    public_forms: bool = Field(
        True, description="If false, the note and report forms need a key with the attest scope."
    )
    forms_per_address: int = Field(
        10, ge=1, description="Notes and reports that one address may send in an hour, with no key."
    )
    forms_in_all: int = Field(
        200, ge=1, description="Notes and reports that all may send in an hour, with no key."
    )
