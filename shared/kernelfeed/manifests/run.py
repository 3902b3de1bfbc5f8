"""What was observed."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kernelfeed.manifests.fields import (
    ArtifactRef,
    Commit,
    Digest,
    Duration,
    Envelope,
    Instant,
    Magnitude,
    Number,
    Positive,
    Ratio,
    Slug,
    Strict,
    Text200,
    Text500,
    Token,
    Url,
)

Status = Literal[
    "passed",
    "incorrect_shape",
    "incorrect_dtype",
    "incorrect_numerical",
    "compile_error",
    "runtime_error",
    "timeout",
    "resource_exceeded",
    "invalid_reference",
    "policy_violation",
    "suspected_reward_hack",
    "incomplete_evidence",
    "revoked",
]


class RunCorrectness(Strict):
    comparator: Token
    maximum_absolute_error: Magnitude | None = None
    maximum_relative_error: Magnitude | None = None
    matched_ratio: Ratio | None = None


class Latency(Strict):
    median: Duration | None = None
    mean: Duration | None = None
    p05: Duration | None = None
    p95: Duration | None = None
    minimum: Duration | None = None
    maximum: Duration | None = None
    mad: Duration | None = None
    confidence95: Annotated[list[Duration], Field(min_length=2, max_length=2)] | None = None

    @model_validator(mode="after")
    def _has_a_centre(self) -> Self:
        if self.mean is None and self.median is None:
            raise ValueError("a latency needs a mean or a median")
        return self


class Timing(Strict):
    primary_statistic: Token
    samples: Positive | None = None
    latency_ns: Latency
    raw_samples: ArtifactRef | None = None


class Measurement(Strict):
    metric: Token
    unit: Token
    statistic: Token
    value: Number
    sample_count: Positive | None = None


class SourceNative(Strict):
    source: Slug
    benchmark: Text200 | None = None
    external_id: Text500 | None = None
    metrics: dict[Token, Number] | None = None


class HarnessRevision(Strict):
    repository: Url
    commit: Commit


class RunEvidence(Strict):
    logs: ArtifactRef | None = None
    raw_samples: ArtifactRef | None = None
    harness: HarnessRevision | None = None


class Observation(Strict):
    implementation_digest: Digest
    workload_digest: Digest
    protocol_digest: Digest
    environment_digest: Digest
    status: Status
    correctness: RunCorrectness | None = None
    timing: Timing | None = None
    measurements: list[Measurement] | None = None
    source_native: SourceNative | None = None
    evidence: RunEvidence | None = None
    observed_at: Instant


class BenchmarkRun(Envelope):
    kind: Literal["BenchmarkRun"]
    spec: Observation
