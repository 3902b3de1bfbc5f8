from datetime import datetime
from typing import Literal, get_args
from uuid import UUID

from pydantic import Field

from kernelfeed.models.base import Model

Scope = Literal["rerun", "subscribe", "attest", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
DEFAULT_RATE_LIMIT = 120


class ApiKey(Model):
    id: UUID
    name: str
    scopes: list[Scope]
    rate_limit: int = Field(description="Writing requests a minute.")
    created_at: datetime
    revoked_at: datetime | None

    def allows(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes
