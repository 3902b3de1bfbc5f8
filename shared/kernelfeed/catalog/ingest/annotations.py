"""What a catalog's file says of a run, applied whichever of the run and the word arrives first.

An export speaks only of the runs that it brought, and KernelIndex's catalog only of those that no
source has given here itself. An annotation only ever adds, and keeps what it added, to be undone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.catalog.artifacts import link_bundles
from kernelfeed.catalog.ingest.attribution import is_exported
from kernelfeed.catalog.state import ChangeKind
from kernelfeed.catalog.write import Update, change_runs
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.sources.imports.records import Annotation, ExportedAttestation
from kernelfeed.sources.mapped import StoredBundle
from kernelfeed.sources.messages import RawPage
from kernelfeed.text import storable

SQL = load_queries(__file__)
_REASONS = {
    ChangeKind.RETRACTED: "It is disputed in the catalog that it was imported from.",
    ChangeKind.REINSTATED: "A maintainer accepted it, in the catalog that it was imported from.",
}


@dataclass
class Applied:
    runs: list[str] = field(default_factory=list)
    changed: set[UUID] = field(default_factory=set)
    # Runs that supersede another, or are superseded, on an annotation's word.
    linked: set[UUID] = field(default_factory=set)
    # How many would have changed a run that is not theirs.
    refused: int = 0


def annotation_row(
    annotation: Annotation, bundle: StoredBundle | None, page: RawPage, import_id: int | None
) -> tuple[Any, ...]:
    said = (
        None if annotation.retraction is None else storable(annotation.retraction),
        annotation.accepted,
        annotation.disputed,
        annotation.superseded_by,
        bundle and digest_bytes(bundle.body),
        bundle and bundle.implementation,
    )
    attestations = [each.model_dump_json().encode() for each in annotation.attestations]
    # KernelIndex's takes effect once, whichever file brings it, so that a maintainer can undo it.
    exported = is_exported(page)
    content = orjson.dumps((*said, import_id) if exported else said)
    fingerprint = UUID(bytes=blake2b(content, digest_size=16).digest())
    return annotation.run, fingerprint, *said, b"\n".join(attestations), exported, import_id


async def add_annotations(transaction: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        await transaction.execute(SQL["add_annotations"], *zip(*rows, strict=True))


async def apply_annotations(transaction: Connection, run_digests: Sequence[str]) -> Applied:
    """Apply those that waited for these runs."""
    applied = Applied()
    for due in await transaction.fetch(SQL["due_annotations"], run_digests) if run_digests else ():
        key = (due["run_digest"], due["fingerprint"])
        (before,) = await transaction.fetch(SQL["lock_run"], due["run_digest"])
        added = _additions(before, due)
        if not due["permitted"]:
            applied.refused += bool(
                added or due["successor"] not in (None, before["superseded_by"])
            )
            await transaction.execute(SQL["drop_annotation"], *key)
            continue
        applied.runs.append(due["run_digest"])
        await transaction.execute(SQL["mark_applied"], *key, list(added))
        run = orjson.loads(before["body"])["spec"]
        # Otherwise a file could get a run verified by a rerun of some other code.
        if due["implementation_digest"] == run["implementationDigest"]:
            link = {due["run_digest"]: due["bundle_digest"]}
            await link_bundles(transaction, link, due["import_id"])
        for line in due["attestations"].splitlines():
            await _attest(transaction, before["id"], line, due["import_id"])
        said = {ChangeKind.RETRACTED: due["retraction"]} if due["retraction"] else {}
        applied.changed |= set(
            await change_runs(transaction, [Update(before, added, _REASONS | said)])
        )
        if due["successor"]:
            applied.linked |= {before["id"], due["successor"]}
    return applied


async def take_back(transaction: Connection, annotations: Sequence[Row], reason: str) -> set[UUID]:
    """Undo what these did, once they are deleted. Gives the runs that changed."""
    changed: set[UUID] = set()
    for each in (annotation for annotation in annotations if annotation["applied"]):
        (run,) = await transaction.fetch(SQL["lock_run"], each["run_digest"])
        columns: dict[str, Any] = {name: False for name in ("accepted", "disputed") if each[name]}
        if each["retraction"] is not None and each["retraction"] == run["retraction"]:
            columns["retraction"] = None
        changed |= set(await change_runs(transaction, [Update(run, columns, reason)]))
    return changed


def _additions(run: Row, due: Row) -> dict[str, Any]:
    added: dict[str, Any] = {}
    if due["retraction"] is not None and run["retraction"] is None:
        added["retraction"] = due["retraction"]
    if due["accepted"] and not run["accepted"]:
        added["accepted"] = True
    if due["disputed"] and not run["accepted"] and not run["disputed"]:
        added["disputed"] = True
    return added


async def _attest(transaction: Connection, run_id: UUID, text: bytes, import_id: int) -> None:
    said = ExportedAttestation.model_validate_json(text)
    await transaction.execute(
        SQL["restore_attestation"],
        *(said.id, run_id, said.type, said.measured_ns, said.created_at, import_id),
        *(said.author or "Anonymous", said.body, said.evidence_url, said.hardware),
    )
