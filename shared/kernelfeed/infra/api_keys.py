"""API keys. Only a key's digest is stored; the key is random enough to need no slow hash."""

import secrets
from collections.abc import Collection
from uuid import UUID

from uuid_utils.compat import uuid7

from kernelfeed.errors import ConflictError, NotFoundError
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.models.keys import DEFAULT_RATE_LIMIT, ApiKey, Scope
from kernelfeed.text import storable

SQL = load_queries(__file__)


async def create_key(
    database: Executor, name: str, scopes: Collection[Scope], rate_limit: int = DEFAULT_RATE_LIMIT
) -> tuple[ApiKey, str]:
    """The key's record, and its secret, which cannot be had again."""
    secret = "kf_" + secrets.token_urlsafe(32)
    (row,) = await database.fetch(
        SQL["create_key"], uuid7(), storable(name), _digest(secret), sorted(set(scopes)), rate_limit
    )
    return ApiKey.model_validate(dict(row)), secret


async def authenticate(database: Executor, secret: str) -> ApiKey | None:
    row = await database.fetchrow(SQL["authenticate"], _digest(secret))
    return ApiKey.model_validate(dict(row)) if row else None


async def list_keys(database: Executor) -> list[ApiKey]:
    return [ApiKey.model_validate(dict(row)) for row in await database.fetch(SQL["keys"])]


def key_known_as(reference: str, keys: Collection[ApiKey]) -> ApiKey:
    """By its id, or by a name that only one key in use has."""
    found = [key for key in keys if key.id.hex == reference.lower().replace("-", "")]
    found = found or [key for key in keys if key.name == reference and not key.revoked_at]
    if not found:
        raise NotFoundError("KEY_NOT_FOUND", f"No key in use has the id or name {reference!r}.")
    if len(found) > 1:
        ids = ", ".join(str(key.id) for key in found)
        raise ConflictError("AMBIGUOUS_NAME", f"Several keys have that name. Give an id: {ids}.")
    return found[0]


async def revoke_key(database: Executor, key_id: UUID) -> ApiKey:
    row = await database.fetchrow(SQL["revoke_key"], key_id)
    if row is None:
        raise NotFoundError("KEY_NOT_FOUND", f"There is no key {key_id}.")
    return ApiKey.model_validate(dict(row))


async def revoked_among(database: Executor, key_ids: Collection[UUID]) -> list[UUID]:
    rows = await database.fetch(SQL["revoked_among"], key_ids) if key_ids else []
    return [row["id"] for row in rows]


def _digest(secret: str) -> str:
    return digest_bytes(secret.encode(errors="replace"))


async def key_with_id(database: Executor, key_id: str) -> ApiKey | None:
    """None for a requester that is no key, such as Redis."""
    row = await database.fetchrow("SELECT * FROM api_keys WHERE id::text = $1", key_id)
    return ApiKey.model_validate(dict(row)) if row else None
