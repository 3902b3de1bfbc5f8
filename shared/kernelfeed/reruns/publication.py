"""From a signed result to runs. It is pure, so every installation gets the same digests."""

from dataclasses import dataclass
from typing import Any

import orjson

from kernelfeed.catalog.state import RERUNS
from kernelfeed.harness.measurement import CaseMeasurement
from kernelfeed.manifests import (
    BenchmarkProtocol,
    BenchmarkRun,
    ExecutionEnvironment,
    make,
    present,
    seal,
)
from kernelfeed.manifests.digests import artifact_reference, reference_to
from kernelfeed.models.reruns import RerunCase
from kernelfeed.problems import mapping
from kernelfeed.problems.outline import Outline
from kernelfeed.reruns.conditions import Setting
from kernelfeed.reruns.messages import Result
from kernelfeed.reruns.redaction import log_digest, redacted_case
from kernelfeed.sources.imports.records import RunRecord
from kernelfeed.text import clip, format_time


@dataclass(frozen=True, slots=True)
class CaseRun:
    name: str
    digest: str
    record: RunRecord
    measurement: CaseMeasurement

    @property
    def is_verified(self) -> bool:
        case = self.measurement
        return case.outcome == "passed" and case.latency is not None and not case.implausible

    def as_case(self, claimed_ns: float | None) -> RerunCase:
        latency = self.measurement.latency
        interval = latency.confidence95 if latency else None
        return RerunCase(
            name=self.name,
            status=self.measurement.status,
            outcome=self.measurement.outcome,
            audited=self.measurement.audited,
            counterexample=self.measurement.counterexample,
            notes=self.measurement.notes,
            precision=self.measurement.precision,
            reason=self.measurement.reason and clip(self.measurement.reason, 1000),
            measured_ns=latency.median if latency else None,
            confidence95=(min(interval), max(interval)) if interval else None,
            claimed_ns=claimed_ns,
            run=self.digest,
        )


@dataclass(frozen=True, slots=True)
class Publication:
    cases: list[CaseRun]
    setting: Setting
    log: bytes

    @property
    def hardware(self) -> str:
        return self.setting.environment.hardware.product

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(case.digest for case in self.cases))

    @property
    def verified(self) -> list[str]:
        return [case.digest for case in self.cases if case.is_verified]

    @property
    def samples(self) -> list[bytes]:
        return [body for case in self.cases if (body := _samples(case.measurement))]


def publication_of(result: Result, outline: Outline) -> Publication:
    """Raises `ValueError` if the result does not fit the bundle, or makes no valid manifests."""
    measured, spec = result.measurement, result.spec
    if len(measured.cases) != len(outline.cases):
        raise ValueError(f"it has {len(measured.cases)} cases, not {len(outline.cases)}")
    if (spec.operation, spec.implementation, *spec.workloads) != outline.digests():
        raise ValueError("the digests that it names are not those of its bundle")
    environment = seal(ExecutionEnvironment.model_validate(measured.environment))
    protocol = seal(BenchmarkProtocol.model_validate(measured.protocol))
    method, log = protocol.manifest.spec, log_digest(result)
    comparator = method.correctness.comparator if method.correctness else mapping.COMPARATOR
    cases = []
    for given, workload, case in zip(outline.cases, spec.workloads, measured.cases, strict=True):
        name, reason = given.name, redacted_case(case).reason
        run = make(
            BenchmarkRun,
            present(
                name=f"rerun-{result.rerun_id}",
                title=clip(f"{outline.solution} · {name}"),
                description=clip(reason, 2000) if reason else None,
                labels={"sandbox": measured.sandbox},
            ),
            present(
                implementationDigest=spec.implementation,
                workloadDigest=workload,
                protocolDigest=protocol.digest,
                environmentDigest=environment.digest,
                status=case.status,
                correctness=_correctness(case, comparator),
                timing=_timing(case),
                evidence={"logs": reference_to(log)} if log else None,
                observedAt=format_time(result.observed_at),
            ),
        )
        record = RunRecord(
            run=orjson.loads(run.body),
            implementation=outline.implementation,
            operation=outline.operation,
            workload=given.workload,
            protocol=orjson.loads(protocol.body),
            environment=orjson.loads(environment.body),
            source=RERUNS,
            external_id=f"rerun/{result.rerun_id}",
            author=outline.author,
            work=given.work,
            implausible=case.implausible,
        )
        cases.append(CaseRun(name, run.digest, record, case))
    return Publication(cases, Setting(method, environment.manifest.spec), measured.log.encode())


def _correctness(case: CaseMeasurement, comparator: str) -> dict[str, Any] | None:
    bounds = present(
        maximumAbsoluteError=case.max_absolute_error,
        maximumRelativeError=case.max_relative_error,
        matchedRatio=case.matched_ratio,
    )
    return {"comparator": comparator, **bounds} if bounds else None


def _timing(case: CaseMeasurement) -> dict[str, Any] | None:
    if case.latency is None:
        return None
    return present(
        primaryStatistic="median",
        samples=len(case.samples_ns) or None,
        latencyNs=case.latency.model_dump(by_alias=True, exclude_none=True),
        rawSamples=artifact_reference(samples) if (samples := _samples(case)) else None,
    )


def _samples(case: CaseMeasurement) -> bytes:
    return orjson.dumps({"unit": "ns", "samples": case.samples_ns}) if case.samples_ns else b""
