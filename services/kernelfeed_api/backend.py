"""What a route may use, and the parameters that lists share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from pydantic import ConfigDict, Field

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.cursors import DEFAULT_LIMIT, MAX_LIMIT
from kernelfeed.infra.database import Database
from kernelfeed.models.base import Model
from kernelfeed_api.settings import ApiSettings

API_PREFIX = "/api/v1"


@dataclass(frozen=True)
class Backend:
    settings: ApiSettings
    database: Database
    bus: Bus


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Using = Annotated[Backend, Depends(_backend)]


class Paging(Model):
    # A misspelt filter must not quietly select everything.
    model_config = ConfigDict(extra="forbid", defer_build=False)

    limit: int = Field(DEFAULT_LIMIT, ge=1, le=MAX_LIMIT)
    cursor: str | None = Field(None, description="The `nextCursor` of the page before.")
