"""One run in full, and manifests by digest."""

from typing import Any

import orjson

from kernelfeed.catalog.code_access import is_admin, readable
from kernelfeed.catalog.community import list_attestations
from kernelfeed.catalog.credits import credit_of_run
from kernelfeed.catalog.references import find_run_id, is_id
from kernelfeed.catalog.runs import run_fields, run_from_row
from kernelfeed.display.labels import as_digest
from kernelfeed.infra.database import Database, Executor, load_queries
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.runs import Artifact, Provenance, Run, RunDetail, RunManifests
from kernelfeed.reruns.store import reruns_of_run

SQL = load_queries(__file__)
ATTESTATIONS_SHOWN = 20


async def runs_starting_with(database: Executor, prefix: str, limit: int) -> list[Run]:
    rows = await database.fetch(SQL["runs_starting_with"], as_digest(prefix), limit)
    return [run_from_row(row) for row in rows]


async def run_detail(database: Database, reference: str, reader: ApiKey | None = None) -> RunDetail:
    pool, by_key = database.pool, database.by_key
    row = await by_key.fetchrow(SQL["run_detail"], reference) if is_id(reference) else None
    if row is None:
        (row,) = await by_key.fetch(SQL["run_detail"], await find_run_id(pool, reference))
    manifests = {name: orjson.loads(row[f"{name}_body"]) for name in RunManifests.model_fields}
    attestations = []
    if row["attestation_count"]:
        attestations = (await list_attestations(pool, row["id"], ATTESTATIONS_SHOWN)).items
    is_public = await readable(pool, [row["bundle"]], None)
    fields = run_fields(row)
    fields.update(
        manifest=manifests,
        credit=await credit_of_run(pool, row),
        provenance=[_provenance(raw, reader) for raw in row["provenance"]],
        code=row["bundle"] and ("public" if is_public else "private"),
        artifacts=_artifacts(manifests["run"]["spec"]),
        reruns=await reruns_of_run(pool, row["id"], reader) if row["has_reruns"] else [],
        attestations=attestations,
    )
    return RunDetail.model_validate(fields)


def _provenance(raw: tuple[Any, ...], reader: ApiKey | None) -> dict[str, Any]:
    fields = dict(zip(Provenance.model_fields, raw, strict=True))
    withheld = fields["withheld"] and not is_admin(reader)
    return fields | {"withheld": withheld} | ({"record": ""} if withheld else {})


def _artifacts(run: dict[str, Any]) -> list[Artifact]:
    evidence = run.get("evidence", {})
    samples = evidence.get("rawSamples") or run.get("timing", {}).get("rawSamples")
    named = {"samples": samples, "logs": evidence.get("logs")}
    return [Artifact(kind=kind, **reference) for kind, reference in named.items() if reference]


async def manifests_by_digest(database: Executor, *digests: str) -> list[dict[str, Any]]:
    """In the order asked for. Each must be stored, as are all that a run or a group names."""
    rows = await database.fetch(
        "SELECT digest, body FROM manifests WHERE digest = ANY($1)", digests
    )
    bodies = {row["digest"]: row["body"] for row in rows}
    return [orjson.loads(bodies[digest]) for digest in digests]
