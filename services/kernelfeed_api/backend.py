"""What a route may use, and what routes share: paging and caching."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request, Response
from pydantic import ConfigDict, Field

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.cursors import DEFAULT_LIMIT, MAX_LIMIT
from kernelfeed.infra.database import Database
from kernelfeed.infra.encryption import Encryption
from kernelfeed.models.base import Model
from kernelfeed_api.settings import ApiSettings

API_PREFIX = "/api/v1"
_YEAR = 31_536_000


@dataclass(frozen=True)
class Backend:
    settings: ApiSettings
    database: Database
    bus: Bus

    @cached_property
    def encryption(self) -> Encryption:
        return Encryption(self.settings)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Using = Annotated[Backend, Depends(_backend)]


class Paging(Model):
    # A misspelt filter must not quietly select everything.
    model_config = ConfigDict(extra="forbid", defer_build=False)

    limit: int = Field(DEFAULT_LIMIT, ge=1, le=MAX_LIMIT)
    cursor: str | None = Field(None, description="The `nextCursor` of the page before.")


def immutable(
    request: Request,
    backend: Backend,
    digest: str,
    body: bytes,
    media_type: str,
    *,
    public: bool = True,
) -> Response:
    """Content that is named by its digest, and so can be cached for good."""
    audience = "public" if backend.settings.public_reads else "private"
    headers = {
        "ETag": f'"{digest}"',
        "Cache-Control": f"{audience}, max-age={_YEAR}, immutable" if public else "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    if headers["ETag"] in request.headers.get("If-None-Match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=media_type)
