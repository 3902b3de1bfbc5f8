"""On which inputs: one case, or a suite of cases with one aggregate result."""

from typing import Annotated, Literal

from pydantic import Field

from kernelfeed.manifests.fields import (
    ArtifactRef,
    Digest,
    Envelope,
    Integer,
    Magnitude,
    Natural,
    Number,
    Positive,
    Ratio,
    Strict,
    Text200,
    Text500,
    Token,
)

SpecialValuePolicy = Literal["reject", "exact_match", "ignore"]


class TensorData(Strict):
    generator: Token
    seed: Natural | None = None
    parameters: dict[Token, Number] | None = None
    artifact: ArtifactRef | None = None


class Tensor(Strict):
    shape: Annotated[list[Natural], Field(min_length=1)]
    dtype: Token
    strides: list[Integer] | None = None
    alignment_bytes: Positive | None = None
    data: TensorData | None = None


class Scalar(Strict):
    dtype: Token
    value: Number


class CaseCorrectness(Strict):
    comparator: Token
    max_absolute_error: Magnitude | None = None
    max_relative_error: Magnitude | None = None
    required_matched_ratio: Ratio | None = None
    nan_policy: SpecialValuePolicy | None = None
    infinity_policy: SpecialValuePolicy | None = None


class Case(Strict):
    operation_spec_digest: Digest
    axes: dict[Token, Integer]
    tensors: dict[Token, Tensor]
    scalars: dict[Token, Scalar] | None = None
    correctness: CaseCorrectness


class WorkloadCase(Envelope):
    kind: Literal["WorkloadCase"]
    spec: Case


class SuiteCase(Strict):
    external_id: Text200
    axes: dict[Token, Integer]


class SuiteCorrectness(Strict):
    comparator: Token
    description: Text500 | None = None


class Aggregation(Strict):
    metric: Token
    statistic: Token


class Suite(Strict):
    operation_spec_digest: Digest
    cases: Annotated[list[SuiteCase], Field(min_length=1)]
    correctness: SuiteCorrectness
    aggregation: Aggregation


class WorkloadSuite(Envelope):
    kind: Literal["WorkloadSuite"]
    spec: Suite
