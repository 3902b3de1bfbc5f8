"""Mapping a page record by record, so that a bad one costs only itself."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from uuid import UUID, uuid4

from pydantic import ValidationError

from kernelfeed.digests import digest_bytes
from kernelfeed.errors import explain
from kernelfeed.messages.raw import RAW, RawPage, RawRecord
from kernelfeed.store.dead_letters import Undeliverable
from kernelfeed_normalizer.mappers import mapper_for
from kernelfeed_normalizer.mappers.outcomes import Candidate, Mapped, Mapper


@dataclass(frozen=True, slots=True)
class MappedRecord:
    raw: RawRecord
    mapped: Mapped
    key: str
    # Tells this version of the record from its others.
    fingerprint: UUID


@dataclass
class MappedPage:
    raw: RawPage
    traceparent: str | None
    mapper: Mapper | None = None
    records: list[MappedRecord] = field(default_factory=list)
    letters: list[Undeliverable] = field(default_factory=list)

    @cached_property
    def context_digest(self) -> str:
        return digest_bytes(f"{self.raw.format}\n{self.raw.context}".encode())

    def candidates(self) -> list[tuple[MappedRecord, Candidate]]:
        return [(r, c) for r in self.records if isinstance(c := r.mapped.outcome, Candidate)]


def map_page(raw: RawPage, traceparent: str | None) -> MappedPage:
    page = MappedPage(raw, traceparent)
    try:
        page.mapper = mapper_for(raw.format, raw.context)
    except (ValueError, RecursionError) as error:
        cause = f"Its definition cannot be read: {_cause(error)}"
        body = raw.model_dump_json().encode()
        content = "\n".join([raw.context, *(record.text for record in raw.records)]).encode()
        page.letters.append(Undeliverable(raw.origin, cause, content, RAW.name, body))
        return page
    for record in raw.records:
        try:
            mapped = page.mapper.map(record.text)
        except (ValueError, RecursionError) as error:
            page.letters.append(letter_for(raw, record, _cause(error)))
            continue
        # The run's digest is part of it, so that a mended mapper gives a new version.
        run_digest = mapped.outcome.run.digest if isinstance(mapped.outcome, Candidate) else ""
        content = f"{page.context_digest}{run_digest}{record.text}".encode()
        fingerprint = UUID(bytes=hashlib.blake2b(content, digest_size=16).digest())
        page.records.append(MappedRecord(record, mapped, record.key or run_digest, fingerprint))
    return page


def letter_for(page: RawPage, record: RawRecord, cause: str) -> Undeliverable:
    alone = page.model_copy(update={"id": uuid4(), "records": [record]})
    place = record.place or (f"record {record.key}" if record.key else None)
    origin = f"{page.origin}, {place}" if place else page.origin
    return Undeliverable(
        origin, cause, record.text.encode(), RAW.name, alone.model_dump_json().encode()
    )


def _cause(error: Exception) -> str:
    return explain(error) if isinstance(error, ValidationError) else str(error)
