"""The rows of an export, which is JSON lines of `{"table": …, "row": …}`."""

from typing import Any, ClassVar

from pydantic import AwareDatetime, Field

from kernelfeed.catalog.state import Authority
from kernelfeed.manifests.fields import Digest
from kernelfeed.models.base import Model
from kernelfeed.models.credits import Credit
from kernelfeed.sources.imports.records import Attachment, Erasure, ExportedAttestation, Tombstone
from kernelfeed.sources.messages import Listing

TABLE_PREFIX = "kernelfeed."
EXPORT_VERSION = 2
SIGNED_RESULTS = "signed_results"


class ExportRow(Model):
    table: ClassVar[str]


class Start(ExportRow):
    table = "start"
    version: int
    exported_at: AwareDatetime


class CreditRow(ExportRow, Credit):
    table = "credits"


class ErasureRow(ExportRow, Erasure):
    table = "erasures"


class ManifestRow(ExportRow):
    table = "manifests"
    digest: str
    manifest: dict[str, Any]


class ArtifactRow(ExportRow, Attachment):
    table = "artifacts"
    digest: Digest
    public: bool | None = Field(None, description="Where it is absent, only samples are.")

    @property
    def is_public(self) -> bool:
        return self.media_type == "application/json" if self.public is None else self.public


class RunRow(ExportRow):
    """An import takes only ids and dates from `run`, and works the rest out from raw records."""

    table = "runs"
    digest: Digest
    run: dict[str, Any] | None = None
    manifest: dict[str, Any] | None = None
    retraction: str | None = Field(None, description="A maintainer's; a source's is derived.")
    accepted: bool = False
    disputed: bool = False
    superseded_by: Digest | None = None
    bundle: Digest | None = None
    artifacts: list[Digest] = Field(default_factory=list)
    withdrawal: str | None = Field(None, description="The source's, as it was derived.")
    attestations: list[ExportedAttestation] = Field(default_factory=list)


class ContextRow(ExportRow):
    table = "raw_contexts"
    digest: str
    format: str
    text: str


class RecordRow(ExportRow):
    """One version of a raw record: its context and text or, if it did not count, why not."""

    table = "raw_records"
    source: str
    origin: str
    first_fetched_at: AwareDatetime
    last_fetched_at: AwareDatetime
    listing: Listing | None = None
    key: str | None = None
    owner: str | None = Field(None, alias="holder")
    score: float = Field(0, allow_inf_nan=False)
    context: str | None = Field(None, description="Its digest.")
    text: str | None = None
    tombstone: Tombstone | None = None
    # Version 1 has none of these.
    run: Digest | None = None
    authority: Authority | None = None
    saved_at: AwareDatetime | None = None
    newest: AwareDatetime | None = None


class SnapshotRow(ExportRow):
    table = "rolls"
    source: str
    listing: Listing
    fetched_at: AwareDatetime
    entries: dict[str, float] = Field(alias="seats")


class End(ExportRow):
    """Without it, the file was cut off."""

    table = "end"
    runs: int
