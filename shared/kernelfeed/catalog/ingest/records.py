"""Storing mapped pages: their runs, every version of their raw records, and all they bring."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from kernelfeed.catalog.artifacts import link_bundles, put_artifacts
from kernelfeed.catalog.code_access import publish
from kernelfeed.catalog.credits import add_credits
from kernelfeed.catalog.ingest.annotations import add_annotations, annotation_row
from kernelfeed.catalog.ingest.pages import MappedPage, MappedRecord, kept_in
from kernelfeed.catalog.state import Authority
from kernelfeed.catalog.write import Added, add_runs
from kernelfeed.infra.database import (
    Connection,
    copy_in_order,
    insert_in_order,
    load_queries,
)
from kernelfeed.manifests import Sealed
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.manifests.fields import Envelope
from kernelfeed.problems.bundle import BUNDLE_MEDIA_TYPE
from kernelfeed.sources.mapped import Candidate, Skip
from kernelfeed.sources.messages import Repeats
from kernelfeed.text import storable

SQL = load_queries(__file__)
_RAW_RECORD_COLUMNS = """
    source scope key fingerprint listing provisional origin first_fetched_at last_fetched_at
    context_id body run_id skip_reason skip_detail owner score twin source_rank authority as_of
    saved_at import_id content_key
"""


async def store_pages(
    transaction: Connection, pages: Sequence[MappedPage], import_id: int | None
) -> Added:
    loose = [m.extras.manifest for p in pages for _, m in p.read if m.extras]
    pages = [page for page in pages if page.mapper and (page.records or page.raw.listing)]
    # A listing comes last, so that its labels win: it knows more of a run than a file does.
    pages.sort(key=lambda page: page.raw.listing is not None)
    context_ids, shared = await _store_contexts(transaction, pages)
    shared += filter(None, loose)
    found = [(c, page.traceparent) for page in pages for _, c in page.candidates()]
    added = await add_runs(transaction, found, shared, kept_in(pages))
    await _store_raw_records(transaction, pages, context_ids, added, import_id)
    return added


async def _store_contexts(
    transaction: Connection, pages: Sequence[MappedPage]
) -> tuple[dict[str, int], list[Sealed[Envelope]]]:
    """Each context's id, and the manifests of those that are new."""
    by_digest = {page.context_digest: page for page in pages}
    rows = [(digest, p.raw.format, p.raw.context.encode()) for digest, p in by_digest.items()]
    shared: list[Sealed[Envelope]] = []
    new = await insert_in_order(transaction, SQL["add_contexts"], rows)
    for added in new:
        if mapper := by_digest[added["digest"]].mapper:
            shared += mapper.shared_manifests()
    private = {
        page.context_digest
        for page in pages
        if any(mapped.extras and mapped.extras.private_record for _, mapped in page.read)
    }
    if private := private & {added["digest"] for added in new}:
        await transaction.execute(SQL["hide_contexts"], list(private))
    ids = await transaction.fetch(SQL["context_ids"], list(by_digest))
    return {row["digest"]: row["id"] for row in ids}, shared


async def _store_raw_records(
    transaction: Connection,
    pages: Sequence[MappedPage],
    context_ids: dict[str, int],
    added: Added,
    import_id: int | None,
) -> None:
    new: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    maybe_known: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    first_fetched: dict[tuple[Any, ...], datetime] = {}
    for page in sorted(pages, key=lambda page: page.raw.fetched_at):
        raw, listing = page.raw, page.raw.listing
        name = listing.name if listing else ""
        earliest = raw.first_fetched_at or raw.fetched_at
        # An export that may override wins against the very fetch that it tells of.
        latest = raw.fetched_at + timedelta(
            microseconds=bool(raw.imported and raw.imported.override)
        )
        for record in page.records:
            key = (raw.source, record.scope, record.key, record.fingerprint)
            first = first_fetched[key] = min(earliest, first_fetched.get(key, earliest))
            fetched = (first, latest)
            context_id = context_ids[page.context_digest]
            # A version's fingerprint covers its run, so that of a new run is new too.
            is_new = (
                isinstance(run := record.outcome, Candidate)
                and added.ids[run.run.digest] in added.new
            )
            rows = new if is_new else maybe_known
            rows[key] = (
                *key,
                name,
                record.provisional,
                raw.origin,
                *fetched,
                context_id,
                *_outcome(page, record, added.ids),
                *_standing(page, record),
                import_id,
                page.content_keys.get(record.mapped),
            )
    await copy_in_order(transaction, "raw_records", _RAW_RECORD_COLUMNS, new.values())
    await insert_in_order(transaction, SQL["add_raw_records"], maybe_known.values())


def _outcome(page: MappedPage, record: MappedRecord, run_ids: dict[str, UUID]) -> tuple[Any, ...]:
    mapped, outcome = record.mapped, record.outcome
    entry = (record.raw.owner or record.key, record.raw.score, mapped.twin, mapped.source_rank)
    if isinstance(outcome, Skip):
        # No run traces back to it, and it may be private.
        return (b"", None, outcome.reason, storable(outcome.detail), *entry)
    withdrawal = None
    if page.authority == Authority.MERGED and (kept := page.raw.kept.get(outcome.run.digest)):
        # The snapshots that would show it are not taken.
        withdrawal = kept.withdrawal and storable(kept.withdrawal)
    if not page.raw.listing:
        # Every key of a scope is a twin of the others.
        entry = ("", 0, record.scope, None)
    return (record.raw.text.encode(), run_ids[outcome.run.digest], None, withdrawal, *entry)


def _standing(page: MappedPage, record: MappedRecord) -> tuple[Any, ...]:
    raw, run = page.raw, record.outcome if isinstance(record.outcome, Candidate) else None
    if page.authority == Authority.LIVE:
        return Authority.LIVE, None, None
    saved_at, as_of = raw.saved_at or raw.fetched_at, None
    if raw.listing:
        as_of = raw.newest or (min(run.observed.at, raw.fetched_at) if run else saved_at)
    return run.authority if run else page.authority, as_of, saved_at


async def store_extras(
    transaction: Connection, pages: Sequence[MappedPage], import_id: int | None
) -> None:
    artifacts: set[tuple[str, bytes]] = set()
    public: set[str] = set()
    annotations, given_credits = list[tuple[Any, ...]](), []
    for page, mapped in ((each, mapped) for each in pages for _, mapped in each.read):
        if (extras := mapped.extras) is None:
            continue
        bundle, run = extras.bundle, mapped.outcome
        brought = [*extras.artifacts, *([(BUNDLE_MEDIA_TYPE, bundle.body)] if bundle else ())]
        artifacts.update(brought)
        digests = {digest_bytes(body) for _, body in brought}
        public |= digests if extras.public else digests.intersection(extras.public_parts)
        if extras.annotation:
            row = annotation_row(extras.annotation, None if run else bundle, page.raw, import_id)
            annotations.append((*row, page.content_keys.get(mapped)))
        if extras.erasure:
            await transaction.execute(SQL["add_erasure"], *dict(extras.erasure).values())
        if extras.credit:
            given_credits.append(extras.credit)
    await put_artifacts(transaction, artifacts)
    if public:
        await publish(transaction, public)
    await add_annotations(transaction, annotations)
    await add_credits(transaction, given_credits)
    if keys := [row for page in pages for row in _import_keys(page)]:
        await transaction.execute(SQL["add_import_keys"], *zip(*keys, strict=True), import_id)


async def store_repeats(
    transaction: Connection,
    import_id: int,
    withheld: Iterable[Repeats],
    pages: Sequence[MappedPage],
    added: Added,
) -> None:
    """Note all of an import that may be an earlier one's already."""
    keys = [key for message in withheld for key in message.content_keys]
    for page in pages:
        new = {r.mapped for r, c in page.candidates() if added.ids[c.run.digest] in added.new}
        keys += [key for mapped, key in page.content_keys.items() if mapped not in new]
    if keys:
        await transaction.execute(SQL["add_repeats"], import_id, keys)


def _import_keys(page: MappedPage) -> list[tuple[UUID, str | None]]:
    """Each with its record's scope and key, if it is on no listing."""
    if not (keys := page.import_keys()):
        return []
    places = {} if page.raw.listing else {r.mapped: r.scope + r.key for r in page.records}
    return [(key, places.get(mapped)) for key, (_, mapped) in zip(keys, page.read, strict=True)]


async def link_own_bundles(
    transaction: Connection, pages: Iterable[MappedPage], import_id: int | None
) -> None:
    """Of the runs whose records brought one. A plain file gives none to a source's run."""
    bundles, from_files = {}, []
    for page in pages:
        for record, candidate in page.candidates():
            if (extras := record.mapped.extras) and extras.bundle:
                bundles[candidate.run.digest] = digest_bytes(extras.bundle.body)
                from_files += [candidate.run.digest] * (candidate.authority < Authority.RELAYED)
    for row in await transaction.fetch(SQL["published_runs"], from_files) if from_files else ():
        del bundles[row["digest"]]
    await link_bundles(transaction, bundles, import_id)
