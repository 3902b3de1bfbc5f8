import re
from datetime import UTC
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.labels import as_digest
from kernelfeed.models.base import Page
from kernelfeed.models.runs import Artifact, Provenance, Run, RunDetail, RunFilter, RunManifests
from kernelfeed.store import Executor, load_queries
from kernelfeed.store.community import list_attestations
from kernelfeed.store.cursors import decode_cursor, page_of
from kernelfeed.store.references import find_group_id, find_run_id
from kernelfeed.store.reruns import reruns_of_run
from kernelfeed.store.runs import run_from_row

SQL = load_queries(__file__)
ATTESTATIONS_SHOWN = 20
_SEARCH_WORDS = 8
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# `{}` stands for a parameter's placeholder. Values never enter the text of a query.
_CONDITIONS = {
    "source": "source = {}",
    "external_id": "external_id = {}",
    "operation": "operation = {}",
    "group": "group_id = {}",
    "gpu": "(lower(gpu) = lower({0}) OR right(lower(gpu), length({0}) + 1) = ' ' || lower({0}))",
    "author": "author = {}",
    "evidence": "evidence = {}",
    "since": "observed_at >= {}",
    "max_rank": "rank <= {}",
    "word": (
        "strpos(lower(concat_ws(' ', operation, author, gpu, external_id)"
        ' COLLATE "default"), {}) > 0'
    ),
    "before": "id < {}",
}


async def list_runs(
    database: Executor, wanted: RunFilter, limit: int, cursor: str | None
) -> Page[Run]:
    """Newest first, live or not."""
    given = {name: getattr(wanted, name) for name in RunFilter.model_fields}
    words = (given.pop("q") or "").lower().replace("_", " ").split()[:_SEARCH_WORDS]
    if wanted.group is not None:
        given["group"] = await find_group_id(database, wanted.group)
    if wanted.since and not wanted.since.tzinfo:
        given["since"] = wanted.since.replace(tzinfo=UTC)
    given["before"] = decode_cursor(cursor, UUID)
    terms = [(name, value) for name, value in given.items() if value is not None]
    terms += [("word", word) for word in words]
    where = [_CONDITIONS[name].format(f"${n}") for n, (name, _) in enumerate(terms, start=2)]
    rows = await database.fetch(
        SQL["list"].format(where=" AND ".join(where) or "true"),
        limit + 1,
        *(value for _, value in terms),
    )
    return page_of([run_from_row(row) for row in rows], limit, lambda run: run.id)


async def runs_starting_with(database: Executor, prefix: str, limit: int) -> list[Run]:
    rows = await database.fetch(SQL["starting_with"], as_digest(prefix), limit)
    return [run_from_row(row) for row in rows]


async def run_detail(database: Executor, reference: str) -> RunDetail:
    row = await database.fetchrow(SQL["detail"], reference) if _ID.fullmatch(reference) else None
    if row is None:
        (row,) = await database.fetch(SQL["detail"], await find_run_id(database, reference))
    manifests = {name: orjson.loads(row[f"{name}_body"]) for name in RunManifests.model_fields}
    attestations = []
    if row["attestation_count"]:
        attestations = (await list_attestations(database, row["id"], ATTESTATIONS_SHOWN)).items
    return RunDetail(
        **dict(run_from_row(row)),
        manifest=RunManifests(**manifests),
        provenance=[
            Provenance.model_validate(dict(zip(Provenance.model_fields, raw, strict=True)))
            for raw in row["provenance"]
        ],
        artifacts=_artifacts(manifests["run"]["spec"]),
        bound_ns=row["bound_ns"],
        reruns=await reruns_of_run(database, row["id"]) if row["has_reruns"] else [],
        attestations=attestations,
        attestation_count=row["attestation_count"],
    )


def _artifacts(run: dict[str, Any]) -> list[Artifact]:
    evidence = run.get("evidence", {})
    samples = evidence.get("rawSamples") or run.get("timing", {}).get("rawSamples")
    named = {"samples": samples, "logs": evidence.get("logs")}
    return [Artifact(kind=kind, **reference) for kind, reference in named.items() if reference]
