"""Storing a batch of pages and snapshots, and bringing every run that they bear on into line."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelfeed.catalog.evidence import refresh_evidence
from kernelfeed.catalog.failures import apply_failures
from kernelfeed.catalog.ingest.admission import Admitted, admit
from kernelfeed.catalog.ingest.annotations import apply_annotations
from kernelfeed.catalog.ingest.attribution import import_of
from kernelfeed.catalog.ingest.clock import repair_times
from kernelfeed.catalog.ingest.erased import Erased, without_erased
from kernelfeed.catalog.ingest.pages import MappedPage
from kernelfeed.catalog.ingest.reconcile import Reconciled, reconcile, reconcile_stored
from kernelfeed.catalog.ingest.records import (
    link_own_bundles,
    store_extras,
    store_pages,
    store_repeats,
)
from kernelfeed.catalog.state import Authority
from kernelfeed.catalog.write import Added
from kernelfeed.infra.database import Connection, load_queries, lock
from kernelfeed.sources.messages import Import, ListingSnapshot, RawMessage, RawPage, Repeats

SQL = load_queries(__file__)


@dataclass(frozen=True)
class Stored:
    # As they were admitted.
    pages: Sequence[MappedPage]
    added: Added
    reconciled: Reconciled
    import_id: int | None
    # Annotations that were not their file's to make.
    refused: int


def import_in(message: RawMessage) -> Import | None:
    return import_of(message) if isinstance(message, RawPage) else message.imported


async def lock_catalog(transaction: Connection, *, alone: bool) -> None:
    """Call it first. Without it, a run and what bears on it could commit unseen by each other."""
    await transaction.execute(SQL["lock_alone" if alone else "lock_shared"])


async def store_batch(
    transaction: Connection, messages: Sequence[RawMessage], pages: Sequence[MappedPage]
) -> Stored:
    """If one message is of an import, all are of that import."""
    snapshots = [message for message in messages if isinstance(message, ListingSnapshot)]
    imported = import_in(messages[0])
    from_files = imported is not None and imported.kind == "files"
    await lock_catalog(transaction, alone=from_files or any(map(_reaches_beyond_its_scope, pages)))
    listed: list[RawPage | ListingSnapshot] = [*(page.raw for page in pages), *snapshots]
    await lock(transaction, *(f"scope {m.source} {m.listing.scope}" for m in listed if m.listing))
    (found,) = await transaction.fetch(SQL["before_storing"])
    if found["clock_went_back"]:
        await repair_times(transaction)
    if erased := Erased(found["erasures"]):
        pages = [part for page in pages for part in await without_erased(page, erased)]
        snapshots = [erased.in_snapshot(snapshot) for snapshot in snapshots]
    admitted = Admitted(pages, snapshots)
    if imported:
        admitted = await admit(transaction, messages[0].scrape_id, imported, pages, snapshots)
    stored = await _store(transaction, admitted, may_bring_erased=bool(erased and from_files))
    if stored.import_id:
        withheld = (message for message in messages if isinstance(message, Repeats))
        await store_repeats(transaction, stored.import_id, withheld, stored.pages, stored.added)
    return stored


async def _store(transaction: Connection, admitted: Admitted, *, may_bring_erased: bool) -> Stored:
    pages, import_id = admitted.pages, admitted.import_id
    added = await store_pages(transaction, pages, import_id)
    reconciled = await reconcile(transaction, pages, admitted.snapshots, added, import_id)
    await store_extras(transaction, pages, import_id)
    annotated = _annotated_runs(pages)
    await link_own_bundles(transaction, (p for p in pages if not p.raw.first_fetched_at), import_id)
    applied = await apply_annotations(transaction, [*added.ids, *annotated])
    # The first link stands, and a run from an export keeps the very bundle that it had.
    await link_own_bundles(transaction, (p for p in pages if p.raw.first_fetched_at), import_id)
    if may_bring_erased:
        await transaction.execute(SQL["drop_erased_artifacts"], import_id)
    changed = applied.changed
    undone = (page for page in pages if page.authority == Authority.UNDONE)
    if unsure := applied.linked | {
        added.ids[c.run.digest] for p in undone for _, c in p.candidates()
    }:
        changed |= (await reconcile_stored(transaction, unsure, kept=reconciled.kept)).changed

    touched = {*added.ids.values(), *reconciled.changed, *changed}
    elsewhere = reconciled.changed or changed
    changed |= await apply_failures(transaction, touched, None if elsewhere else added.group_ids)
    if unsettled := {*_with_evidence(pages), *annotated, *applied.runs}:
        changed |= await refresh_evidence(transaction, unsettled)
    reconciled.changed |= changed - added.new
    return Stored(pages, added, reconciled, import_id, applied.refused)


def _reaches_beyond_its_scope(page: MappedPage) -> bool:
    """A failure bears on other runs, and a run's work on which group another joins."""
    runs = (candidate for _, candidate in page.candidates())
    return not page.raw.listing or any(run.work or run.observed.status != "passed" for run in runs)


def _annotated_runs(pages: Sequence[MappedPage]) -> list[str]:
    extras = (mapped.extras for page in pages for _, mapped in page.read)
    return [each.annotation.run for each in extras if each and each.annotation]


def _with_evidence(pages: Sequence[MappedPage]) -> list[str]:
    """Runs that bring some, and those outside a listing, for which a signed result may wait."""
    return [
        candidate.run.digest
        for page in pages
        for record, candidate in page.candidates()
        if record.mapped.extras or not page.raw.listing
    ]
