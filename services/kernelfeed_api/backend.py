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
FOR_GOOD = "public, max-age=31536000, immutable"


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
    request: Request, backend: Backend, digest: str, body: bytes, media_type: str
) -> Response:
    headers = immutable_headers(backend, digest)
    return unchanged(request, headers) or Response(body, headers=headers, media_type=media_type)


def immutable_headers(backend: Backend, digest: str, *, public: bool = True) -> dict[str, str]:
    """For content that is named by its digest, and so can be cached for good."""
    shared = public and backend.settings.public_reads
    return {
        "ETag": f'"{digest}"',
        # What needs a key must not outlast signing out.
        "Cache-Control": FOR_GOOD if shared else "no-store",
        "X-Content-Type-Options": "nosniff",
    }


def unchanged(request: Request, headers: dict[str, str]) -> Response | None:
    held = headers["ETag"] in request.headers.get("If-None-Match", "")
    return Response(status_code=304, headers=headers) if held else None
