from pydantic import Field

from kernelfeed.infra.settings import Port, Settings


class ApiSettings(Settings):
    port: Port = Field(8000, description="The port that the api listens on.")
    public_reads: bool = Field(True, description="If false, reading needs a key too.")
    api_connections: int = Field(8, ge=1, description="Each api process's Postgres connections.")
