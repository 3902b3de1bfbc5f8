"""Mappers for what arrives as manifests. Every digest is worked out here, never believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self, TypeVar, cast

import orjson
from pydantic import ValidationError

from kernelfeed.errors import explain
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
    parse_manifest,
    seal,
)
from kernelfeed.manifests.fields import Envelope
from kernelfeed.manifests.spelling import validated
from kernelfeed.models.credits import Credit
from kernelfeed.problems.bundle import Bundle
from kernelfeed.sources.imports.records import (
    Annotation,
    Erasure,
    GroupManifests,
    RunEntry,
    RunRecord,
    Tombstone,
)
from kernelfeed.sources.mapped import Candidate, Extras, Mapped, Observed, Skip, StoredBundle

M = TypeVar("M", bound=Envelope)
_LONGEST_CACHED = 16 << 10
_WRONG_DIGEST = Extras(note="wrong digest")


@dataclass(frozen=True, slots=True)
class _Group:
    operation: Sealed[OperationSpec]
    workload: Sealed[WorkloadCase] | Sealed[WorkloadSuite]
    protocol: Sealed[BenchmarkProtocol]
    environment: Sealed[ExecutionEnvironment]

    @classmethod
    def from_json(cls, text: str) -> Self:
        given = GroupManifests.model_validate_json(text)
        is_suite = given.workload.get("kind") == "WorkloadSuite"
        return cls(
            _shared(OperationSpec, given.operation),
            _sealed(WorkloadSuite, given.workload)
            if is_suite
            else _sealed(WorkloadCase, given.workload),
            _shared(BenchmarkProtocol, given.protocol),
            _shared(ExecutionEnvironment, given.environment),
        )


class RunRecordMapper:
    def __init__(self, context: str) -> None:
        self._group = _Group.from_json(context) if context else None

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        # Its labels may be news, though none of its runs is.
        return [self._group.operation] if self._group else ()

    def map(self, text: str) -> Mapped:
        entry, group = RunEntry.model_validate_json(text), self._group or _Group.from_json(text)
        implementation = _shared(ImplementationRevision, entry.implementation)
        run = _sealed(BenchmarkRun, entry.run)
        candidate = Candidate(
            run=run,
            observed=Observed.of(run),
            implementation=implementation,
            project=_sealed(SoftwareProject, entry.project) if entry.project else None,
            operation=group.operation,
            workload=group.workload,
            protocol=group.protocol,
            environment=group.environment,
            source=entry.source,
            external_id=entry.external_id,
            author=entry.author,
            implementation_name=entry.implementation_name or _name_of(implementation.manifest),
            implausible=entry.implausible,
            bound_ns=entry.bound_ns,
            flags=entry.flags,
            work=entry.work,
            result=entry.result,
        )
        _check_references(candidate)
        agrees = entry.claimed_digest in (None, candidate.run.digest)
        return Mapped(candidate, entry.twin, entry.source_rank, None if agrees else _WRONG_DIGEST)


def stand_in(mapped: Mapped) -> RunRecord:
    """A record that gives the same run in the same standing, and holds only manifests."""
    run = mapped.outcome
    assert isinstance(run, Candidate)
    parts = ("run", "implementation", "operation", "workload", "protocol", "environment")
    said = ("source", "external_id", "author", "implementation_name", "implausible", "bound_ns")
    return RunRecord(
        **{name: orjson.loads(getattr(run, name).body) for name in parts},
        **{name: getattr(run, name) for name in (*said, "flags", "work", "result")},
        twin=mapped.twin,
        source_rank=mapped.source_rank,
    )


def _sealed(kind: type[M], document: dict[str, Any]) -> Sealed[M]:
    try:
        return seal(validated(kind, document))
    except ValidationError as error:
        raise ValueError(f"{kind.__name__}: {explain(error)}") from None


def _shared(kind: type[M], document: dict[str, Any]) -> Sealed[M]:
    """For a manifest that many runs repeat."""
    try:
        text = orjson.dumps(document)
    except orjson.JSONEncodeError:
        return _sealed(kind, document)
    if len(text) > _LONGEST_CACHED:
        return _sealed(kind, document)
    return cast("Sealed[M]", _sealed_once(kind, text))


@lru_cache(maxsize=256)
def _sealed_once(kind: type[Envelope], text: bytes) -> Sealed[Envelope]:
    return _sealed(kind, orjson.loads(text))


def _name_of(implementation: ImplementationRevision) -> str:
    """A leaderboard's submission gets the name that a scrape would give it."""
    version = implementation.spec.project_revision.version or ""
    if version.startswith("submission-"):
        return version
    return implementation.metadata.title or implementation.metadata.name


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


class _PartMapper:
    def __init__(self, context: str) -> None:
        """Each record stands alone."""

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        return ()


class ManifestMapper(_PartMapper):
    def map(self, text: str) -> Mapped:
        manifest = seal(parse_manifest(orjson.loads(text)))
        return Mapped(None, extras=Extras(manifest=manifest, note="manifest"))


class CreditMapper(_PartMapper):
    def map(self, text: str) -> Mapped:
        return Mapped(None, extras=Extras(credit=Credit.model_validate_json(text)))


class ErasureMapper(_PartMapper):
    def map(self, text: str) -> Mapped:
        return Mapped(None, extras=Extras(erasure=Erasure.model_validate_json(text)))


class TombstoneMapper(_PartMapper):
    def map(self, text: str) -> Mapped:
        stone = Tombstone.model_validate_json(text)
        return Mapped(Skip(stone.reason, stone.detail), stone.twin)


class AnnotationMapper(_PartMapper):
    def __init__(self, context: str) -> None:
        self._bundle = None
        if context:
            stored = StoredBundle.of(Bundle.model_validate_json(context))
            self._bundle = StoredBundle(context.encode(), stored.implementation)

    def map(self, text: str) -> Mapped:
        annotation = Annotation.model_validate_json(text)
        if annotation.superseded_by == annotation.run:
            raise ValueError("a run cannot supersede itself")
        artifacts = [(each.media_type, each.content()) for each in annotation.artifacts]
        extras = Extras(
            annotation=annotation,
            bundle=self._bundle,
            artifacts=artifacts,
            public_parts=annotation.public,
        )
        return Mapped(None, extras=extras)
