"""Adding mapped pages to the catalog, a table at a time.

What is new is copied in, which costs half as much as an insert that allows for conflicts. If
another normalizer adds the same row meanwhile, `UniqueViolationError` says to start again.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from uuid_utils.compat import uuid7

from kernelfeed.catalog.artifacts import link_bundles, put_artifacts
from kernelfeed.catalog.credits import add_credits
from kernelfeed.catalog.ingest.annotations import add_annotations, annotation_row
from kernelfeed.catalog.ingest.pages import MappedPage, MappedRecord
from kernelfeed.catalog.write import ChangeKind, Partition, RunChange, partitions_for, title_of
from kernelfeed.infra.database import (
    Connection,
    Executor,
    copy_in_order,
    insert_in_order,
    load_queries,
)
from kernelfeed.manifests import OperationSpec, Sealed
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.manifests.fields import Envelope
from kernelfeed.problems.bundle import BUNDLE_MEDIA_TYPE
from kernelfeed.sources.mapped import Candidate, Skip
from kernelfeed.text import clip, storable

SQL = load_queries(__file__)
_RUN_COLUMNS = """
    digest id group_id source operation partition_id external_id author implementation status value
    low high source_native bound_ns observed_at implausible
"""
_RAW_RECORD_COLUMNS = """
    source scope key fingerprint listing provisional origin first_fetched_at last_fetched_at
    context_id body run_id skip_reason skip_detail owner score twin source_rank
"""


@dataclass(frozen=True, slots=True)
class Stored:
    run_ids: dict[str, UUID]
    published: dict[UUID, RunChange]


async def store_pages(transaction: Connection, pages: Sequence[MappedPage]) -> Stored:
    loose = [m.extras.manifest for p in pages for _, m in p.read if m.extras]
    pages = [page for page in pages if page.mapper and (page.records or page.raw.listing)]
    # A listing comes last, so that its labels win: it knows more of a run than a file does.
    pages.sort(key=lambda page: page.raw.listing is not None)
    context_ids, shared = await _store_contexts(transaction, pages)
    shared += filter(None, loose)
    found = {c.run.digest: (c, page) for page in pages for _, c in page.candidates()}
    run_ids = await _run_ids(transaction, list(found))
    new = [entry for digest, entry in found.items() if digest not in run_ids]
    await _store_manifests(transaction, [*shared, *(m for c, _ in new for m in c.manifests())])
    authors = {(author_of(candidate),) for candidate, _ in found.values()}
    await insert_in_order(transaction, SQL["add_authors"], authors)
    published = await _store_runs(transaction, new) if new else {}
    run_ids.update((digest, change.run_id) for digest, change in published.items())
    await _store_raw_records(transaction, pages, context_ids, run_ids, published.keys())
    return Stored(run_ids, {change.run_id: change for change in published.values()})


def author_of(candidate: Candidate) -> str:
    return storable(clip(candidate.author))


async def _store_contexts(
    transaction: Connection, pages: Sequence[MappedPage]
) -> tuple[dict[str, int], list[Sealed[Envelope]]]:
    """Each context's id, and the manifests of those that are new."""
    by_digest = {page.context_digest: page for page in pages}
    rows = [(digest, p.raw.format, p.raw.context.encode()) for digest, p in by_digest.items()]
    shared: list[Sealed[Envelope]] = []
    for added in await insert_in_order(transaction, SQL["add_contexts"], rows):
        if mapper := by_digest[added["digest"]].mapper:
            shared += mapper.shared_manifests()
    ids = await transaction.fetch(SQL["context_ids"], list(by_digest))
    return {row["digest"]: row["id"] for row in ids}, shared


async def _store_manifests(transaction: Connection, manifests: Iterable[Sealed[Envelope]]) -> None:
    rows, operations = {}, {}
    for sealed in manifests:
        rows[sealed.digest] = (sealed.digest, sealed.kind.__name__, sealed.body)
        if sealed.kind is OperationSpec:
            operations[sealed.manifest.metadata.name, sealed.digest] = sealed.manifest
    for known in await transaction.fetch(SQL["known_manifests"], list(rows)) if rows else ():
        del rows[known["digest"]]
    await copy_in_order(transaction, "manifests", "digest kind body", rows.values())
    named = (
        (*key, title_of(manifest), manifest.spec.family)
        for key, manifest in operations.items()
        if isinstance(manifest, OperationSpec)
    )
    await insert_in_order(transaction, SQL["add_operations"], named)


async def _store_runs(
    transaction: Connection, new: Sequence[tuple[Candidate, MappedPage]]
) -> dict[str, RunChange]:
    """The publication of each, by its digest."""
    partitions = await partitions_for(transaction, [candidate for candidate, _ in new])
    rows, changes = [], {}
    for (candidate, page), partition in zip(new, partitions, strict=True):
        run_id = uuid7()
        rows.append(_run_row(candidate, run_id, partition))
        change = RunChange(partition.group_id, run_id, ChangeKind.PUBLISHED, None, page.traceparent)
        changes[candidate.run.digest] = change
    await copy_in_order(transaction, "runs", _RUN_COLUMNS, rows)
    return changes


async def _store_raw_records(
    transaction: Connection,
    pages: Sequence[MappedPage],
    context_ids: dict[str, int],
    run_ids: dict[str, UUID],
    new_runs: Container[str],
) -> None:
    new: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    maybe_known: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    first_fetched: dict[tuple[Any, ...], datetime] = {}
    for page in sorted(pages, key=lambda page: page.raw.fetched_at):
        raw, listing = page.raw, page.raw.listing
        place = (listing.name, listing.provisional) if listing else ("", False)
        earliest = raw.first_fetched_at or raw.fetched_at
        for record in page.records:
            key = (raw.source, listing.scope if listing else "", record.key, record.fingerprint)
            first = first_fetched[key] = min(earliest, first_fetched.get(key, earliest))
            fetched = (first, raw.fetched_at)
            context_id = context_ids[page.context_digest]
            # A version's fingerprint covers its run, so that of a new run is new too.
            is_new = isinstance(record.outcome, Candidate) and record.outcome.run.digest in new_runs
            rows = new if is_new else maybe_known
            rows[key] = (*key, *place, raw.origin, *fetched, context_id, *_outcome(record, run_ids))
    await copy_in_order(transaction, "raw_records", _RAW_RECORD_COLUMNS, new.values())
    await insert_in_order(transaction, SQL["add_raw_records"], maybe_known.values())


def _outcome(record: MappedRecord, run_ids: dict[str, UUID]) -> tuple[Any, ...]:
    mapped, outcome = record.mapped, record.outcome
    entry = (record.raw.owner or record.key, record.raw.score, mapped.twin, mapped.source_rank)
    if isinstance(outcome, Skip):
        # No run traces back to it, and it may be private.
        return (b"", None, outcome.reason, storable(outcome.detail), *entry)
    return (record.raw.text.encode(), run_ids[outcome.run.digest], None, None, *entry)


def _run_row(candidate: Candidate, run_id: UUID, partition: Partition) -> tuple[Any, ...]:
    status, primary, source_native, observed_at = candidate.observed
    return (
        candidate.run.digest,
        run_id,
        *partition,
        candidate.external_id and storable(candidate.external_id),
        author_of(candidate),
        storable(clip(candidate.implementation_name)),
        status,
        primary and primary.value,
        *((primary and primary.confidence95) or (None, None)),
        source_native,
        candidate.bound_ns,
        observed_at,
        candidate.implausible,
    )


async def _run_ids(transaction: Connection, digests: list[str]) -> dict[str, UUID]:
    rows = await transaction.fetch(SQL["run_ids"], digests) if digests else []
    return {row["digest"]: row["id"] for row in rows}


def annotated_runs(pages: Sequence[MappedPage]) -> list[str]:
    extras = (mapped.extras for page in pages for _, mapped in page.read)
    return [each.annotation.run for each in extras if each and each.annotation]


async def store_extras(transaction: Connection, pages: Sequence[MappedPage]) -> None:
    artifacts: set[tuple[str, bytes]] = set()
    bundles, annotations, given_credits = {}, list[tuple[Any, ...]](), []
    for mapped in (mapped for page in pages for _, mapped in page.read):
        if (extras := mapped.extras) is None:
            continue
        artifacts.update(extras.artifacts)
        bundle, run = extras.bundle, mapped.outcome
        if bundle:
            artifacts.add((BUNDLE_MEDIA_TYPE, bundle.body))
        if bundle and isinstance(run, Candidate):
            bundles[run.run.digest] = digest_bytes(bundle.body)
        if extras.annotation:
            annotations.append(annotation_row(extras.annotation, None if run else bundle))
        if extras.credit:
            given_credits.append(extras.credit)
    await put_artifacts(transaction, artifacts)
    await link_bundles(transaction, bundles)
    await add_annotations(transaction, annotations)
    await add_credits(transaction, given_credits)
    await add_import_keys(
        transaction, [import_key for page in pages for import_key in page.import_keys()]
    )


async def add_import_keys(database: Executor, import_keys: Sequence[UUID]) -> None:
    if import_keys:
        await database.execute(SQL["add_import_keys"], import_keys)


async def known_import_keys(database: Executor, import_keys: Sequence[UUID]) -> set[UUID]:
    return {
        row["fingerprint"] for row in await database.fetch(SQL["known_import_keys"], import_keys)
    }
