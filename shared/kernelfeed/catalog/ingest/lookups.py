"""What an import asks of this installation."""

from collections.abc import Sequence
from functools import partial
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.infra.database import Database, Row, load_queries
from kernelfeed.infra.retries import retry_outages

SQL = load_queries(__file__)


class Lookups:
    """Without a database, as in a scraper's container, the catalog counts as empty."""

    def __init__(self, database: Database | None) -> None:
        self._database = database

    async def known_import_keys(self, import_keys: Sequence[UUID]) -> set[UUID]:
        return {row["fingerprint"] for row in await self._fetch("known_import_keys", import_keys)}

    async def manifest(self, digest: str) -> bytes | None:
        return next((row["body"] for row in await self._fetch("manifest", digest)), None)

    async def operations(self, slug: str) -> list[dict[str, Any]]:
        return [named_operation(row) for row in await self._fetch("operations", slug)]

    async def known_runs(self, digests: list[str]) -> dict[str, bool]:
        """Each with whether its import was undone."""
        return {row["digest"]: row["undone"] for row in await self._fetch("known_runs", digests)}

    async def live_runs(self, source: str, scope: str, keys: list[str]) -> dict[str, str]:
        """The digest of the run that each of these rows of a listing gives now."""
        rows = await self._fetch("live_runs", source, scope, keys)
        return {row["key"]: row["digest"] for row in rows}

    async def live_results(self, scopes: list[str]) -> list[Row]:
        """What files have given in these scopes, and nothing has corrected."""
        return await self._fetch("live_results", scopes)

    async def is_registered(self, runner_key: str) -> bool:
        return bool(await self._fetch("runner", runner_key))

    async def has_unsettled_results(self) -> bool:
        return bool(await self._fetch("unsettled_results"))

    async def _fetch(self, query: str, *values: Any) -> list[Row]:
        if self._database is None:
            return []
        return await retry_outages(
            partial(self._database.pool.fetch, SQL[query], *values), "look up"
        )


def named_operation(row: Row) -> dict[str, Any]:
    """Two names may share one definition, and its stored manifest has only the first."""
    manifest: dict[str, Any] = orjson.loads(row["body"])
    if row["slug"] not in (None, manifest["metadata"]["name"]):
        manifest["metadata"] = {"name": row["slug"], "title": row["name"]}
    return manifest
