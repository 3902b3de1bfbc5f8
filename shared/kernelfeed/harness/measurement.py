"""What the harness makes of a bundle."""

from typing import Any

from pydantic import Field

from kernelfeed.manifests.run import Latency, Status
from kernelfeed.models.base import Model


class CaseMeasurement(Model):
    status: Status
    reason: str | None = Field(None, description="Why it did not pass, in a sentence.")
    latency: Latency | None = Field(None, description="Absent unless it passed and was timed.")
    samples_ns: list[int] = Field(default_factory=list)
    max_absolute_error: float | None = None
    max_relative_error: float | None = None
    matched_ratio: float | None = None
    implausible: bool = Field(False, description="Faster than the hardware could move its bytes.")


class Measurement(Model):
    protocol: dict[str, Any] = Field(description="A BenchmarkProtocol manifest.")
    environment: dict[str, Any] = Field(description="An ExecutionEnvironment manifest.")
    sandbox: str
    cases: list[CaseMeasurement] = Field(description="One for each workload, in their order.")
    log: str
