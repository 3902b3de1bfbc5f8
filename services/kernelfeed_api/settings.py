from pydantic import Field

from kernelfeed.settings import Settings


class ApiSettings(Settings):
    host: str = Field("127.0.0.1", description="The address that the api listens on.")
    port: int = Field(8000, ge=1, le=65535, description="The port that the api listens on.")
    public_reads: bool = Field(True, description="If false, reading needs a key too.")
    api_connections: int = Field(8, ge=1, description="Each api process's Postgres connections.")
