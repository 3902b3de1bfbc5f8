"""From what a person typed to the run or group that it means."""

import re
from typing import Any
from uuid import UUID

from kernelfeed.errors import ConflictError, NotFoundError
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.text import clip

SQL = load_queries(__file__)
SHORTEST_PREFIX = 4

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DIGEST_PREFIX = re.compile(rf"(?:sha256:)?([0-9a-f]{{{SHORTEST_PREFIX},64}})")


def is_id(reference: str) -> bool:
    return _UUID.fullmatch(reference.lower()) is not None


async def find_run_id(database: Executor, reference: str) -> UUID:
    """By id, digest or unique digest prefix."""
    if is_id(reference):
        if await database.fetchval(SQL["run_exists"], reference):
            return UUID(reference)
    else:
        found: UUID | None = await _by_prefix(database, "run", reference)
        if found:
            return found
    raise NotFoundError(
        "RUN_NOT_FOUND",
        f"No run is known as {clip(reference, 80)!r}. Give its id, its digest, or at least "
        f"{SHORTEST_PREFIX} hex digits of the digest.",
    )


async def find_group_id(database: Executor, reference: str) -> int:
    """By comparison key, or a unique prefix of it."""
    found: int | None = await _by_prefix(database, "group", reference)
    if found is None:
        raise NotFoundError(
            "GROUP_NOT_FOUND",
            f"No group is known as {clip(reference, 80)!r}. Give its comparison key, or at least "
            f"{SHORTEST_PREFIX} hex digits of it.",
        )
    return found


async def _by_prefix(database: Executor, noun: str, reference: str) -> Any:
    match = _DIGEST_PREFIX.fullmatch(reference.lower())
    rows = await database.fetch(SQL[f"{noun}s_by_prefix"], f"sha256:{match[1]}") if match else []
    if len(rows) > 1:
        raise ConflictError(
            "AMBIGUOUS_PREFIX",
            f"More than one {noun} starts with {reference}, such as {rows[0]['digest']} and "
            f"{rows[1]['digest']}. Give more digits.",
        )
    return rows[0]["id"] if rows else None
