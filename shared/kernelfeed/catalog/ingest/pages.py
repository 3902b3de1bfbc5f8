"""Mapping a page record by record, so that a bad one costs only itself."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple
from uuid import UUID, uuid4

from kernelfeed.catalog.ingest.attribution import attribute, authority_of, place_of
from kernelfeed.catalog.state import Authority
from kernelfeed.files.parsed import cause_of
from kernelfeed.infra.dead_letters import ListedRow, Undeliverable
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.sources.imports.records import content_keys, import_keys
from kernelfeed.sources.mapped import Candidate, Mapped, Mapper, Skip
from kernelfeed.sources.messages import RAW, Kept, RawPage, RawRecord
from kernelfeed.sources.registry import mapper_for

_RECORDS_PER_STEP = 16


class MappedRecord(NamedTuple):
    raw: RawRecord
    mapped: Mapped
    outcome: Candidate | Skip
    scope: str
    key: str
    provisional: bool
    # Tells this version of the record from its others.
    fingerprint: UUID


@dataclass
class MappedPage:
    raw: RawPage
    traceparent: str | None
    mapper: Mapper | None = None
    records: list[MappedRecord] = field(default_factory=list)
    # Every record that could be read, whether or not it is about a run.
    read: list[tuple[RawRecord, Mapped]] = field(default_factory=list)
    undeliverable: list[Undeliverable] = field(default_factory=list)

    # An export's is lowered if the catalog has its source already.
    authority: Authority = Authority.LIVE
    # Why records that were read are not stored.
    set_aside: Counter[str] = field(default_factory=Counter)

    @cached_property
    def context_digest(self) -> str:
        return digest_bytes(f"{self.raw.format}\n{self.raw.context}".encode())

    @cached_property
    def content_keys(self) -> dict[Mapped, int]:
        """A scrape's records need none."""
        if not self.raw.imported:
            return {}
        keys = content_keys(self.raw, (record for record, _ in self.read))
        return {mapped: key for (_, mapped), key in zip(self.read, keys, strict=True)}

    def candidates(self) -> list[tuple[MappedRecord, Candidate]]:
        return [(r, c) for r in self.records if isinstance(c := r.outcome, Candidate)]

    def counts(self) -> Counter[str]:
        """All of its stats that does not depend on what is stored."""
        counts = Counter(rejected=len(self.raw.records) - len(self.read) - self.set_aside.total())
        counts.update(self.set_aside)
        counts.update(m.extras.note for _, m in self.read if m.extras and m.extras.note)
        counts.update(
            f"skipped:{skip.reason}" for r in self.records if isinstance(skip := r.outcome, Skip)
        )
        return counts

    def import_keys(self) -> list[UUID]:
        if not self.raw.file:
            return []
        raw, records = self.raw, [record for record, _ in self.read]
        return import_keys(raw.format, raw.context, records, raw.listing, raw.fetched_at)


def kept_in(pages: Iterable[MappedPage]) -> dict[str, Kept]:
    return {digest: each for page in pages for digest, each in page.raw.kept.items()}


def _open_page(raw: RawPage, traceparent: str | None) -> MappedPage:
    """Ready for `_map_records`, or wholly a dead letter if its context cannot be read."""
    page = MappedPage(raw, traceparent, authority=authority_of(raw))
    try:
        page.mapper = mapper_for(raw.format, raw.context)
    except (ValueError, RecursionError) as error:
        if raw.file:
            page.undeliverable = [
                dead_letter_for(raw, record, cause_of(error)) for record in raw.records
            ]
            return page
        cause = f"Its definition cannot be read: {cause_of(error)}"
        body = raw.model_dump_json().encode()
        content = "\n".join([raw.context, *(record.text for record in raw.records)]).encode()
        page.undeliverable.append(Undeliverable(raw.origin, cause, content, RAW.name, body))
    return page


def _map_records(page: MappedPage, records: Iterable[RawRecord]) -> None:
    if page.mapper is None:
        return
    now, listing, sighting = datetime.now(UTC), page.raw.listing, _sighting(page)
    for record in records:
        try:
            mapped = page.mapper.map(record.text)
        except (ValueError, RecursionError) as error:
            page.undeliverable.append(dead_letter_for(page.raw, record, cause_of(error)))
            continue
        page.read.append((record, mapped))
        if (outcome := mapped.outcome) is None:
            continue
        # The run's digest is part of it, so that a mended mapper gives a new version.
        run_digest = outcome.run.digest if isinstance(outcome, Candidate) else ""
        content = f"{sighting}{page.context_digest}{run_digest}{record.text}".encode()
        fingerprint = UUID(bytes=hashlib.blake2b(content, digest_size=16).digest())
        if isinstance(outcome, Candidate):
            attribute(
                outcome, page.authority, now, speaker=page.raw.source, listed=listing is not None
            )
        place = ("", record.key or "", False)
        if listing:
            place = (listing.scope, record.key or run_digest, listing.provisional)
        elif isinstance(outcome, Candidate):
            place = place_of(outcome)
        page.records.append(MappedRecord(record, mapped, outcome, *place, fingerprint))


def _sighting(page: MappedPage) -> str:
    """A file's copy of a version is stored beside the source's, so that it can be taken back."""
    raw = page.raw
    if raw.imported and raw.imported.override:
        return str(raw.scrape_id)
    if page.authority == Authority.LIVE:
        return ""
    return f"{page.authority} {raw.saved_at} {raw.newest}"


async def map_page(raw: RawPage, traceparent: str | None) -> MappedPage:
    """A few records at a time, so that a transaction under way is not kept waiting."""
    page = _open_page(raw, traceparent)
    for start in range(0, len(raw.records), _RECORDS_PER_STEP):
        _map_records(page, raw.records[start : start + _RECORDS_PER_STEP])
        await asyncio.sleep(0)
    return page


def dead_letter_for(page: RawPage, record: RawRecord, cause: str) -> Undeliverable:
    alone = page.model_copy(update={"id": uuid4(), "records": [record]})
    place = record.place or (f"record {record.key}" if record.key else None)
    origin = f"{page.origin}, {place}" if place else page.origin
    body = alone.model_dump_json().encode()
    row = None
    if page.listing and record.key and not page.file:
        row = ListedRow(page.source, page.listing.scope, record.key, page.fetched_at)
    content = record.text.encode()
    return Undeliverable(origin, cause, content, RAW.name, body, file=page.file, row=row)
