from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from kernelfeed.catalog.state import Evidence
from kernelfeed.models.base import Model
from kernelfeed.models.community import Attestation
from kernelfeed.models.credits import Credit
from kernelfeed.models.reruns import Rerun

# Those that can be filtered by.
Flag = Literal[
    "FAILS_AUDIT",
    "FAILED_OTHER_CASE",
    "NOT_AUDITED",
    "NOT_REPRODUCED",
    "MODEL_WRITTEN",
    "OUTPUTS_UNCHECKED",
]
RunOrder = Literal["published", "newest", "oldest", "fastest", "rank"]


class Primary(Model):
    """The one measurement by which a run is ranked."""

    metric: str
    statistic: str
    unit: str
    value: int | float


class Run(Model):
    id: UUID
    digest: str
    source: str
    external_id: str | None
    operation: str
    author: str
    implementation: str = Field(description="The revision or solution that was measured.")
    gpu: str
    status: str
    primary: Primary | None
    confidence95: tuple[int, int] | None
    comparison_key: str
    rank: int | None = Field(description="Null exactly when `ineligible` has a reason.")
    group_size: int = Field(description="The number of ranked runs in the group.")
    source_rank: int | None = Field(description="Its place on the source's own board, if known.")
    ineligible: list[str]
    flags: list[str]
    evidence: Evidence
    supersedes: UUID | None
    superseded_by: UUID | None
    retraction_reason: str | None
    held_reason: str | None = Field(None, description="Why it is `IMPLAUSIBLE`, if we hold it so.")
    failed_by: UUID | None = Field(None, description="The later run in which its code failed.")
    observed_at: datetime
    published_at: datetime
    attribution: str | None = Field(None, description="The credit that its source asks for.")
    licence: str | None = Field(None, description="Its source's, if that grants one.")


class RunManifests(Model):
    run: dict[str, Any]
    protocol: dict[str, Any]
    environment: dict[str, Any]


class Provenance(Model):
    """One raw record that gave this run."""

    source: str
    origin: str = Field(description="The URL or the file's name.")
    first_fetched_at: datetime
    last_fetched_at: datetime
    record: str = Field(description="The record as the source wrote it. Empty if withheld.")
    withheld: bool = Field(False, description="It holds a log that this reader may not read.")


class Artifact(Model):
    kind: str
    digest: str
    uri: str


class RunDetail(Run):
    manifest: RunManifests
    credit: Credit | None = None
    provenance: list[Provenance]
    artifacts: list[Artifact]
    bundle: str | None = Field(None, description="The digest of its code and cases, an artifact.")
    code: Literal["public", "private"] | None = Field(
        None, description="Private code is for its sender and admins. Null if there is none."
    )
    bound_ns: int | None = Field(description="The hardware's speed-of-light time, if known.")
    reruns: list[Rerun] = Field(description="Those that judged it or produced it.")
    attestations: list[Attestation] = Field(description="The newest 20.")
    attestation_count: int


class RunFilter(Model):
    source: str | None = None
    external_id: str | None = None
    operation: str | None = Field(None, description="An operation's slug.")
    group: str | None = Field(None, description="A comparison key, or a unique prefix.")
    gpu: str | None = Field(None, description="`NVIDIA B200`, or just `b200`.")
    author: str | None = None
    evidence: Evidence | None = None
    flag: Flag | None = None
    since: datetime | None = Field(None, description="Observed at or after; UTC without a zone.")
    q: str | None = Field(
        None, description="A question, as `/find` takes it; a part of a name; or a source id."
    )
    max_rank: int | None = Field(None, ge=1, le=2**31 - 1)
    code: bool | None = Field(None, description="Whether this reader can have its code.")
    sort: RunOrder = Field(
        "published",
        description="`published`: the latest to arrive here first. `newest` and `oldest`: by "
        "observation. `fastest` and `rank` leave out runs that have no rank.",
    )


class DifferingField(Model):
    condition: str
    field: str
    values: list[str] = Field(description="One for each run.")


class SharedCase(Model):
    """A case on which each of the compared kernels was measured, in one group."""

    case: str
    runs: list[Run]
    winner: int | None = Field(description="Its place in `runs`. Null in a tie.")


class Comparison(Model):
    runs: list[Run]
    names: list[str] = Field(default_factory=list, description="One for each run; no two alike.")
    comparable: bool
    mismatch: str | None = Field(description="The first condition that the runs do not share.")
    winner: UUID | None = Field(description="Null across groups, in a tie, or if none is ranked.")
    summary: str
    differences: list[DifferingField] = Field(default_factory=list)
    cases: list[SharedCase] = Field(
        default_factory=list, description="Empty for a suite, which has only a total."
    )
