"""The formats of imported raw records."""

from base64 import b64decode
from collections.abc import Iterable
from datetime import datetime
from hashlib import blake2b
from typing import Any, Literal, NamedTuple
from uuid import UUID

from pydantic import AwareDatetime, ConfigDict, Field

from kernelfeed.manifests import OperationSpec
from kernelfeed.manifests.fields import Digest, Slug, Text50, Text100, Text2000
from kernelfeed.models.base import Model
from kernelfeed.models.community import AttestationRequest
from kernelfeed.problems.definition import Definition
from kernelfeed.problems.formats import FormatName
from kernelfeed.problems.solution import Solution
from kernelfeed.problems.work import Work
from kernelfeed.sources.items import Records
from kernelfeed.sources.messages import Listing, RawPage, RawRecord

# Each record is a trace, and the context a `TraceContext`.
TRACE_FORMAT = "kernelfeed/trace"
# Each record is a manifest that no run of the import points at.
MANIFEST_FORMAT = "kernelfeed/manifest"
# Each record is a `Credit`.
CREDIT_FORMAT = "kernelfeed/credit"
# Each record is an `Annotation`, and the context, if there is one, their runs' bundle.
ANNOTATION_FORMAT = "kernelfeed/annotation"
# Each record is an `Erasure`.
ERASURE_FORMAT = "kernelfeed/erasure"
# Each record is a `Tombstone`.
TOMBSTONE_FORMAT = "kernelfeed/tombstone"

RUN_RECORD_FORMAT = "kernelfeed/run"


class Result(NamedTuple):
    """Which measurement a record without a key reports. A correction reports the same one."""

    name: str
    # The digest of the code that was measured. A record without it gives way to one with it.
    code: str | None = None


class TraceContext(Model):
    """Either the definition or, standing in for it, an operation that the catalog has."""

    harness: FormatName
    source: Slug
    definition: Definition | None = None
    operation: OperationSpec | None = None
    solution: Solution | None = None
    share_code: bool = False


class Attachment(Model):
    media_type: str = Field(pattern=r"^[\w.+-]+/[\w.+-]+(; ?charset=[\w-]+)?$", max_length=200)
    base64: str = Field(pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?$")

    def content(self) -> bytes:
        return b64decode(self.base64)


class ExportedAttestation(AttestationRequest):
    """A file's is checked as a reader's is, since a page will link to its evidence."""

    model_config = ConfigDict(extra="ignore", defer_build=True)

    id: UUID
    created_at: AwareDatetime


class Annotation(Model):
    """What a catalog says of a run, beyond its manifests. It cannot name an evidence level."""

    run: Digest
    retraction: str | None = None
    accepted: bool = False
    disputed: bool = False
    superseded_by: Digest | None = None
    artifacts: list[Attachment] = Field(default_factory=list)
    public: list[Digest] = Field(default_factory=list, description="Of those, and of the bundle.")
    attestations: list[ExportedAttestation] = Field(default_factory=list)


class Erasure(Model):
    """A person who is kept out of the catalog, known only by the digest of their name."""

    name_digest: Digest
    spared: list[Digest] = Field(default_factory=list)
    pseudonym: str = Field(pattern=r"^erased-[0-9a-f]{6}$")
    artifacts: list[Digest] = Field(default_factory=list)


class Tombstone(Model):
    """A version of a row that did not count. Its content was never kept."""

    reason: Text50
    detail: Text2000
    twin: Text100 | None = None


def import_keys(
    format_name: str,
    context: str,
    records: list[RawRecord],
    listing: Listing | None,
    fetched_at: datetime,
) -> list[UUID]:
    """One for each record. A listing's row is news again if it was fetched at another time."""
    place = f"{listing.scope} {listing.name} {fetched_at.timestamp()}" if listing else ""
    shared = blake2b(f"{format_name}\n{place}\n{context}".encode(), digest_size=16).digest()
    return [
        UUID(
            bytes=blake2b(
                f"{listing and r.key}\n{r.text}".encode(), digest_size=16, key=shared
            ).digest()
        )
        for r in records
    ]


def content_keys(page: RawPage | Records, records: Iterable[RawRecord]) -> list[int]:
    """Equal for a record whichever file gives it, and whenever. An export's copy is another."""
    shared = f"{page.format}\n{page.first_fetched_at is None}\n{page.context}"
    key = blake2b(shared.encode(), digest_size=16).digest()
    digests = (blake2b(r.text.encode(), digest_size=8, key=key).digest() for r in records)
    return [int.from_bytes(digest, signed=True) for digest in digests]


class GroupManifests(Model):
    """What the runs of one group share. A page may give it once, as its context."""

    operation: dict[str, Any]
    workload: dict[str, Any]
    protocol: dict[str, Any]
    environment: dict[str, Any]


class RunEntry(Model):
    """The text of a raw record in that format, on such a page. It cannot name an evidence level."""

    run: dict[str, Any]
    implementation: dict[str, Any]
    project: dict[str, Any] | None = None
    source: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=100)
    external_id: str | None = Field(None, max_length=500)
    author: str
    implausible: bool = False
    claimed_digest: str | None = Field(None, description="Its file's word, which is only checked.")
    work: Work | None = None
    # The rest is for one that stands in for a record whose text cannot be passed on.
    result: Result | None = None
    implementation_name: str | None = None
    bound_ns: int | None = Field(None, ge=0, lt=2**63)
    flags: tuple[Literal["MODEL_WRITTEN", "OUTPUTS_UNCHECKED"], ...] = ()
    twin: Text100 | None = None
    source_rank: int | None = Field(None, ge=1, lt=2**31)


class RunRecord(RunEntry, GroupManifests):
    """The text of a raw record in that format, on a page without a context."""
