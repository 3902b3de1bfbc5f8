"""Runs that arrive as ready-made manifests. Every digest is worked out here, never believed."""

from collections.abc import Sequence

from kernelfeed.manifests import (
    BenchmarkProtocol,
    BenchmarkRun,
    ExecutionEnvironment,
    ImplementationRevision,
    OperationSpec,
    Sealed,
    SoftwareProject,
    WorkloadCase,
    WorkloadSuite,
    seal,
)
from kernelfeed.manifests.fields import Envelope
from kernelfeed.messages.run_record import RunRecord
from kernelfeed_normalizer.mappers.outcomes import Candidate, Mapped


class RunRecordMapper:
    def __init__(self, context: str) -> None:
        """Each record stands alone, so there is no context."""

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        return ()

    def map(self, text: str) -> Mapped:
        record = RunRecord.model_validate_json(text)
        implementation = seal(ImplementationRevision.model_validate(record.implementation))
        metadata = implementation.manifest.metadata
        candidate = Candidate(
            run=seal(BenchmarkRun.model_validate(record.run)),
            implementation=implementation,
            project=seal(SoftwareProject.model_validate(record.project))
            if record.project
            else None,
            operation=seal(OperationSpec.model_validate(record.operation)),
            workload=(
                seal(WorkloadSuite.model_validate(record.workload))
                if record.workload.get("kind") == "WorkloadSuite"
                else seal(WorkloadCase.model_validate(record.workload))
            ),
            protocol=seal(BenchmarkProtocol.model_validate(record.protocol)),
            environment=seal(ExecutionEnvironment.model_validate(record.environment)),
            source=record.source,
            external_id=record.external_id,
            author=record.author,
            implementation_name=metadata.title or metadata.name,
            implausible=record.implausible,
        )
        _check_references(candidate)
        return Mapped(candidate)


def _check_references(candidate: Candidate) -> None:
    run, operation = candidate.run.manifest.spec, candidate.operation
    for field, named, given in (
        ("implementationDigest", run.implementation_digest, candidate.implementation),
        ("workloadDigest", run.workload_digest, candidate.workload),
        ("protocolDigest", run.protocol_digest, candidate.protocol),
        ("environmentDigest", run.environment_digest, candidate.environment),
        ("operationSpecDigest", candidate.workload.manifest.spec.operation_spec_digest, operation),
    ):
        if named != given.digest:
            raise ValueError(f"{field}: it names {named}, but that manifest is {given.digest}")
