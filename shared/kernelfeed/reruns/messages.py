"""What requesters, the scheduler and workers say to each other.

A stream of job notices only wakes a worker. It then asks for the job, and the scheduler grants each
attempt to one worker in Postgres, so a repeated or stale notice can never start a second one.
"""

from typing import Annotated, Literal
from uuid import UUID

from pydantic import AwareDatetime, ConfigDict, Field, TypeAdapter

from kernelfeed.catalog.gpus import hardware_slug
from kernelfeed.harness.measurement import Measurement
from kernelfeed.infra.streams import Notification, Stream
from kernelfeed.models.base import Model
from kernelfeed.models.reruns import RerunRequest
from kernelfeed.problems.outline import Outline
from kernelfeed.reruns.routing import Machine
from kernelfeed.reruns.signing import Signed


class JobSpec(Model, frozen=True):
    """The digests of all that a rerun is about."""

    bundle: str
    operation: str
    implementation: str
    workloads: tuple[str, ...]
    claim: str | None = Field(description="The run that it checks.")
    is_source: bool = Field(description="The bundle is known to be that run's code.")


class JobNotice(Model):
    rerun_id: UUID


class WorkerState(Model):
    """A worker's heartbeat."""

    name: str
    public_key: str
    hardware: str
    device: str
    sandbox: str
    installed: list[Annotated[str, Field(pattern=r"^[a-z_]{1,30}$")]] = Field(
        [], max_length=32, description="The kernel languages and libraries that it has."
    )
    rerun_id: UUID | None = Field(None, description="What it asks for, or runs.")
    lease: UUID | None = Field(None, description="Its own name for this try at that rerun.")
    attempt: int | None = Field(None, description="Set once the job is granted.")
    progress: str | None = None

    @property
    def machine(self) -> Machine:
        installed = tuple(sorted(self.installed))
        return Machine(hardware_slug(self.hardware), self.device != "cpu", installed)


class Job(Model, ser_json_bytes="base64", val_json_bytes="base64"):
    kind: Literal["job"] = "job"
    attempt: int
    spec: JobSpec = Field(alias="subject")
    bundle: str = Field(description="JSON, whose digest is `spec.bundle`.")
    files: dict[str, bytes] = Field({}, repr=False, description="Its stored inputs, by digest.")
    traceparent: str | None


class Release(Model):
    """Drop the job: it was not granted, is no longer wanted, or its result has been stored."""

    kind: Literal["release"] = "release"
    unregistered: bool = False


class _AboutLease(Model):
    rerun_id: UUID
    lease: UUID


class LeaseRequest(_AboutLease):
    kind: Literal["asking"] = "asking"
    worker: str


class GivingUp(_AboutLease):
    kind: Literal["giving-up"] = "giving-up"
    fault: str | None = Field(description="Absent where the worker is only being stopped.")


class Result(_AboutLease):
    kind: Literal["result"] = "result"
    attempt: int = Field(ge=1, lt=2**31)
    spec: JobSpec = Field(alias="subject")
    measurement: Measurement
    started_at: AwareDatetime
    observed_at: AwareDatetime
    log_digest: str | None = Field(None, description="Where the log itself has been left out.")


class ExportedResult(Model):
    """A result as an export holds it."""

    signed: Signed
    bundle: str | None = None
    outline: Outline | None = Field(None, description="In place of a bundle that is private.")
    public: bool = Field(False, description="Anybody may read its bundle and its log.")
    reviewed: bool = Field(False, description="A maintainer has accepted the run it disputes.")


LeaseReply = Job | Release
Report = LeaseRequest | GivingUp | Result
# Commands import this module, and would spend a tenth of their start on building these.
_WHEN_USED = ConfigDict(defer_build=True)
LEASE_REPLY: TypeAdapter[LeaseReply] = TypeAdapter(
    Annotated[LeaseReply, Field(discriminator="kind")], config=_WHEN_USED
)
REPORT: TypeAdapter[Report] = TypeAdapter(
    Annotated[Report, Field(discriminator="kind")], config=_WHEN_USED
)

RERUN_REQUESTS: Stream[RerunRequest] = Stream(
    "kernelfeed:rerun-requests",
    "scheduler",
    RerunRequest,
    "Public. Each is answered by a `rerun.queued` or `rerun.rejected` event.",
)
RESULTS: Stream[Signed] = Stream(
    "kernelfeed:results", "scheduler", Signed, "Workers ask for jobs, give them up, or report."
)
RESTORED_RESULTS: Stream[ExportedResult] = Stream(
    "kernelfeed:restored-results", "scheduler", ExportedResult, "Signed results from an export."
)
RERUNS_CHANGED: Stream[Notification] = Stream(
    "kernelfeed:reruns-changed",
    "scheduler",
    Notification,
    "A rerun has to be dispatched, or stopped.",
)


def jobs_stream(slug: str) -> Stream[JobNotice]:
    return Stream(
        f"kernelfeed:jobs:{slug}",
        "workers",
        JobNotice,
        "The reruns that wait for, or run on, one kind of hardware.",
    )
