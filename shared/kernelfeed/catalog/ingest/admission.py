"""What of a batch may be stored. An export adds to a catalog, and changes nothing that it holds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from kernelfeed.catalog.ingest.attribution import is_exported, is_reserved
from kernelfeed.catalog.ingest.pages import MappedPage, MappedRecord
from kernelfeed.catalog.state import RERUNS, Authority
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.sources.mapped import Candidate, Extras, Mapped
from kernelfeed.sources.messages import Import, ListingSnapshot
from kernelfeed.text import clip, storable

SQL = load_queries(__file__)
# Counts that a summary explains.
WOULD_OVERRIDE, UNDONE = "skipped:WOULD_OVERRIDE", "skipped:IMPORT_UNDONE"


@dataclass(frozen=True)
class Admitted:
    pages: Sequence[MappedPage]
    snapshots: Sequence[ListingSnapshot]
    import_id: int | None = None


async def admit(
    transaction: Connection,
    token: UUID,
    imported: Import,
    pages: Sequence[MappedPage],
    snapshots: Sequence[ListingSnapshot],
) -> Admitted:
    """All are of one import, which is listed when its first message arrives."""
    said = (imported.kind, storable(clip(imported.what, 500)), imported.who, imported.override)
    row = await transaction.fetchrow(SQL["import"], token)
    row = row or await transaction.fetchrow(SQL["add_import"], token, *said)
    assert row is not None
    if row["undone_at"]:
        return Admitted([_without(p, Counter({UNDONE: len(p.read)}), None) for p in pages], [])
    if imported.kind != "files":
        return Admitted(pages, [], row["id"])
    if not snapshots and not any(is_exported(page.raw) for page in pages):
        return Admitted(pages, [], row["id"])
    if row["held"] is None:
        (row,) = await transaction.fetch(SQL["note_held_sources"], row["id"])
    if imported.override or not row["had_runs"]:
        return Admitted(pages, snapshots, row["id"])
    held = _Held(row["id"], set(row["held"]), set(filter(is_reserved, row["followed"])))
    return Admitted(
        [await held.merge(transaction, page) if is_exported(page.raw) else page for page in pages],
        [snapshot for snapshot in snapshots if snapshot.source not in held.sources],
        row["id"],
    )


@dataclass(frozen=True)
class _Held:
    """What the catalog had when an export began to arrive. Any other source is restored whole."""

    import_id: int
    sources: set[str]
    # Those that have spoken here for themselves.
    followed: set[str]

    async def merge(self, transaction: Connection, page: MappedPage) -> MappedPage:
        digests = [run.run.digest for _, run in page.candidates()]
        scopes, keys = [r.scope for r in page.records], [r.key for r in page.records]
        rows = await transaction.fetch(SQL["held_runs"], digests, self.import_id)
        runs = {row["digest"] for row in rows}
        query = SQL["held_rows" if page.raw.listing else "held_results"]
        rows = await transaction.fetch(query, page.raw.source, scopes, keys, self.import_id)
        places = {(row["scope"], row["key"]) for row in rows}

        aside: dict[Mapped, str] = {}
        merged = False
        for record in page.records:
            run = record.outcome if isinstance(record.outcome, Candidate) else None
            names = {page.raw.source, run.source if run else page.raw.source}
            speaks_for_it = run is None or run.published or run.source == RERUNS
            if run and run.run.digest in runs:
                aside[record.mapped] = "unchanged"
            elif (record.scope, record.key) in places or (speaks_for_it and names & self.followed):
                aside[record.mapped] = WOULD_OVERRIDE
            else:
                merged |= bool(names & self.sources and speaks_for_it)
        for _, mapped in page.read:
            if self._bears_on_what_is_held(mapped):
                aside[mapped] = "passed over"
        page = _without(page, Counter(aside.values()), set(aside))
        if merged:
            # Its own word on when it was fetched would let it outlast a scrape that misses it.
            page.raw = page.raw.model_copy(update={"newest": None})
            page.authority = min(page.authority, Authority.MERGED)
            page.records = [_lowered(record, page.authority) for record in page.records]
        return page

    def _bears_on_what_is_held(self, mapped: Mapped) -> bool:
        extras = mapped.extras or Extras()
        return bool(extras.erasure or (extras.credit and extras.credit.source in self.sources))


def _without(page: MappedPage, counts: Counter[str], gone: set[Mapped] | None) -> MappedPage:
    """With `gone` as None, all of it goes."""
    return replace(
        page,
        mapper=None if gone is None else page.mapper,
        records=[r for r in page.records if gone is not None and r.mapped not in gone],
        read=[each for each in page.read if gone is not None and each[1] not in gone],
        set_aside=page.set_aside + counts,
    )


def _lowered(record: MappedRecord, authority: Authority) -> MappedRecord:
    if not isinstance(run := record.outcome, Candidate):
        return record
    return record._replace(outcome=replace(run, authority=min(run.authority, authority)))
