"""Runs' code: whether a reader can have it, and on what terms."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

import orjson

from kernelfeed.catalog import code_traits
from kernelfeed.catalog.code_access import EVERYONE, is_admin, readable
from kernelfeed.catalog.credits import source_credit
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.infra.database import Executor, Row, load_queries
from kernelfeed.models.code import Access, Code, NotDeployable
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.runs import Run

SQL = load_queries(__file__)


def readers_of(key: ApiKey | None) -> list[str] | None:
    """For a query on `artifact_readers`. None is an admin, who needs no row there."""
    return None if is_admin(key) else [EVERYONE, *([str(key.id)] if key else [])]


async def codes_of(
    database: Executor, runs: Iterable[Run], reader: ApiKey | None
) -> dict[UUID, Code]:
    rows = await database.fetch(SQL["codes"], [run.id for run in runs])
    return {row["id"]: _code(row, readers_of(reader)) for row in rows}


class Rival(NamedTuple):
    run: Run
    bundle: str


async def rivals_with_code(database: Executor, run: Run, reader: ApiKey | None) -> dict[str, Rival]:
    """Its group's `leader` and `previous` record, where those are others whose code may be read."""
    rows = await database.fetch(SQL["rivals"], run.comparison_key, run.id, run.observed_at)
    allowed = await readable(database, (row["bundle_digest"] for row in rows), reader)
    runs = await runs_by_id(database, [row["id"] for row in rows])
    return {role: Rival(runs[run_id], bundle) for role, run_id, bundle in rows if bundle in allowed}


def _code(row: Row, readers: list[str] | None) -> Code:
    traits = row["code_traits"] or ()
    access: Access = "elsewhere" if code_traits.SOURCE in traits else "none"
    if row["bundle"]:
        access = "here" if readers is None or set(readers) & set(row["readers"]) else "private"
    holds: dict[NotDeployable, bool] = {
        "NO_PUBLIC_SOURCE": access != "elsewhere" and EVERYONE not in row["readers"],
        "LICENSE_UNKNOWN": not any(each.startswith(code_traits.LICENCE) for each in traits),
        "NO_INSTALL_RECIPE": code_traits.INSTALL not in traits,
        "INSTALL_UNPINNED": code_traits.INSTALL in traits and code_traits.PINNED not in traits,
    }
    reasons = [reason for reason, held in holds.items() if held]
    code = Code(access=access, deployable=not reasons, reasons=reasons)
    if row["implementation"]:
        manifest = orjson.loads(row["implementation"])
        spec, references = manifest["spec"], manifest["metadata"].get("sourceRefs", ())
        urls = (*(each["url"] for each in references), spec["projectRevision"].get("repository"))
        code.url = urls[0]
        if code.url is None and access == "elsewhere" and (credit := source_credit(row)):
            code.url = credit.url
        code.file = spec.get("source", {}).get("fileName")
        code.file_digest = spec.get("source", {}).get("contentDigest")
        code.language = (
            None if (language := spec["callable"]["language"]) == "unknown" else language
        )
        code.licence = code_traits.licence_of(spec)
        code.install = (code_traits.install_of(spec) or {}).get("command")
    return code
