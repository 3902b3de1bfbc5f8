"""What files say of runs' standing, applied whichever of the run and the word arrives first.

An annotation only ever adds: it lifts no retraction, and a listing's own word on which version is
live outranks it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.catalog.artifacts import link_bundles
from kernelfeed.catalog.state import ChangeKind
from kernelfeed.catalog.write import (
    Update,
    change_runs,
    lock_runs,
)
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.sources.imports.records import Annotation
from kernelfeed.sources.mapped import StoredBundle
from kernelfeed.text import storable

SQL = load_queries(__file__)
_REASONS = {
    ChangeKind.SUPERSEDED: "An imported run replaces it.",
    ChangeKind.RETRACTED: "It is disputed in the catalog that it was imported from.",
    ChangeKind.REINSTATED: "A maintainer accepted it, in the catalog that it was imported from.",
}


@dataclass
class Applied:
    runs: list[str] = field(default_factory=list)
    changed: set[UUID] = field(default_factory=set)


async def order_with_annotations(transaction: Connection, *, adding: bool) -> None:
    """Call it first. Without it, a run and its annotation could commit unseen by each other."""
    await transaction.execute(
        SQL["lock_to_add_annotations" if adding else "lock_to_apply_annotations"]
    )


def annotation_row(annotation: Annotation, bundle: StoredBundle | None) -> tuple[Any, ...]:
    said = (
        None if annotation.retraction is None else storable(annotation.retraction),
        annotation.accepted,
        annotation.disputed,
        annotation.superseded_by,
        bundle and digest_bytes(bundle.body),
        bundle and bundle.implementation,
    )
    return (annotation.run, UUID(bytes=blake2b(orjson.dumps(said), digest_size=16).digest()), *said)


async def add_annotations(transaction: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        await transaction.execute(SQL["add_annotations"], *zip(*rows, strict=True))


async def apply_annotations(transaction: Connection, run_digests: Sequence[str]) -> Applied:
    """Apply those that waited for these runs."""
    applied = Applied()
    for due in (
        await transaction.fetch(SQL["take_due_annotations"], run_digests) if run_digests else ()
    ):
        (before,) = await transaction.fetch(SQL["lock_run"], due["run_digest"])
        applied.runs.append(due["run_digest"])
        run = orjson.loads(before["body"])["spec"]
        # Otherwise a file could get a run verified by a rerun of some other code.
        if due["implementation_digest"] == run["implementationDigest"]:
            await link_bundles(transaction, {due["run_digest"]: due["bundle_digest"]})
        decided = _decided(before, due)
        said = {ChangeKind.RETRACTED: due["retraction"]} if due["retraction"] else {}
        applied.changed |= set(
            await change_runs(transaction, [Update(before, decided, _REASONS | said)])
        )
        if decided["superseded_by"] != before["superseded_by"]:
            (successor,) = await lock_runs(transaction, [decided["superseded_by"]])
            link = {"supersedes": successor["supersedes"] or before["id"]}
            await change_runs(transaction, [Update(successor, link)])
    return applied


def _decided(run: Row, due: Row) -> dict[str, Any]:
    return {
        "retraction": due["retraction"] if run["retraction"] is None else run["retraction"],
        "accepted": run["accepted"] or due["accepted"],
        "disputed": run["disputed"] or (due["disputed"] and not run["accepted"]),
        "superseded_by": run["superseded_by"] or (None if run["listed"] else due["successor"]),
    }
