"""Which runs may be compared, and by which number."""

from functools import lru_cache
from typing import NamedTuple

from kernelfeed.catalog.metrics import in_usual_unit
from kernelfeed.manifests import WorkloadCase, WorkloadSuite
from kernelfeed.manifests.digests import digest
from kernelfeed.manifests.run import Observation


class PrimaryMeasurement(NamedTuple):
    metric: str
    statistic: str
    unit: str
    value: float
    confidence95: tuple[int, int] | None = None


class Conditions(NamedTuple):
    """All that two runs must share to be compared, in the order that a mismatch is named."""

    operation: str
    workload: str
    protocol: str
    environment: str
    correctness: str
    metric: str


def primary_measurement(run: Observation) -> PrimaryMeasurement | None:
    if run.timing is not None:
        statistic, latency = run.timing.primary_statistic, run.timing.latency_ns
        choices = (latency.mean, latency.median)
        preferred = choices if statistic == "mean" else reversed(choices)
        value = next(choice for choice in preferred if choice is not None)
        interval = latency.confidence95
        bounds = (min(interval), max(interval)) if interval else None
        return PrimaryMeasurement("latency", statistic, "ns", value, bounds)
    if run.measurements:
        first = run.measurements[0]
        unit, measured = in_usual_unit(first.metric, first.unit, first.value)
        return PrimaryMeasurement(first.metric, first.statistic, unit, measured)
    return None


def correctness_key(workload: WorkloadCase | WorkloadSuite) -> str:
    rule = workload.spec.correctness.model_dump(by_alias=True, exclude_none=True)
    return digest({"correctness": rule})


def metric_of(primary: PrimaryMeasurement | None) -> str:
    return f"{primary.metric}:{primary.statistic}:{primary.unit}" if primary else "none"


def conditions_of(run: Observation, operation_digest: str, correctness: str) -> Conditions:
    return Conditions(
        operation=operation_digest,
        workload=run.workload_digest,
        protocol=run.protocol_digest,
        environment=run.environment_digest,
        correctness=correctness,
        metric=metric_of(primary_measurement(run)),
    )


@lru_cache(maxsize=4096)
def comparison_key(conditions: Conditions) -> str:
    return digest({"v": 1, **conditions._asdict()})


def first_mismatch(conditions: list[Conditions]) -> str | None:
    """The name of the first condition on which these runs differ."""
    for name, values in zip(Conditions._fields, zip(*conditions, strict=True), strict=True):
        if len(set(values)) > 1:
            return name
    return None
