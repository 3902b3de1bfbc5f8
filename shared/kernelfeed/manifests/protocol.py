"""How it was measured."""

from typing import Annotated, Literal

from pydantic import Field

from kernelfeed.manifests.fields import (
    Commit,
    Duration,
    Envelope,
    Natural,
    Positive,
    Strict,
    Text100,
    Text200,
    Text500,
    Text1000,
    Token,
    Url,
)


class Harness(Strict):
    name: Text200
    version: Text100 | None = None
    repository: Url | None = None
    commit: Commit | None = None


class Method(Strict):
    timer: Token
    synchronization: Token | None = None
    compile_included: bool | None = None
    setup_included: bool | None = None
    warmup_iterations: Natural | None = None
    warmup_duration: Duration | None = None
    measured_iterations: Positive | None = None
    samples: Positive | None = None
    input_regeneration: Token | None = None
    outlier_policy: Text500 | None = None
    primary_statistic: Token


class ProtocolCorrectness(Strict):
    reference: Text500
    comparator: Token


class DevicePolicy(Strict):
    clocks_locked: bool | None = None
    power_limit_watts: Annotated[float, Field(gt=0)] | None = None
    persistence_mode: bool | None = None


class Comparability(Strict):
    family: Token
    notes: Text1000 | None = None


class Protocol(Strict):
    harness: Harness
    measurement: Method
    correctness: ProtocolCorrectness | None = None
    device_policy: DevicePolicy | None = None
    comparability: Comparability | None = None


class BenchmarkProtocol(Envelope):
    kind: Literal["BenchmarkProtocol"]
    spec: Protocol
