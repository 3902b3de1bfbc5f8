"""Storing a batch of pages and snapshots, and bringing every run that they bear on into line."""

from collections.abc import Sequence

from kernelfeed.catalog.evidence import refresh_evidence
from kernelfeed.catalog.ingest.annotations import apply_annotations, order_with_annotations
from kernelfeed.catalog.ingest.pages import MappedPage
from kernelfeed.catalog.ingest.reconcile import Reconciled, reconcile
from kernelfeed.catalog.ingest.records import link_own_bundles, store_extras, store_pages
from kernelfeed.catalog.write import Added
from kernelfeed.infra.database import Connection, lock
from kernelfeed.sources.messages import ListingSnapshot, RawPage


async def store_batch(
    transaction: Connection, pages: Sequence[MappedPage], snapshots: Sequence[ListingSnapshot]
) -> tuple[Added, Reconciled]:
    messages: list[RawPage | ListingSnapshot] = [*(page.raw for page in pages), *snapshots]
    annotated = _annotated_runs(pages)
    await order_with_annotations(transaction, adding=bool(annotated))
    await lock(transaction, *(f"scope {m.source} {m.listing.scope}" for m in messages if m.listing))

    added = await store_pages(transaction, pages)
    reconciled = await reconcile(transaction, pages, snapshots, added)
    await store_extras(transaction, pages)
    await link_own_bundles(transaction, (page for page in pages if not page.raw.first_fetched_at))
    applied = await apply_annotations(transaction, [*added.ids, *annotated])
    # The first link stands, and a run from an export keeps the very bundle that it had.
    await link_own_bundles(transaction, (page for page in pages if page.raw.first_fetched_at))

    unsettled = {*_with_evidence(pages), *annotated, *applied.runs}
    raised = await refresh_evidence(transaction, unsettled) if unsettled else set()
    reconciled.changed |= (raised | applied.changed) - added.new
    return added, reconciled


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
