"""Which rows of SOL-ExecBench's list and boards count, and as which runs."""

import hashlib
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from kernelfeed.manifests import Sealed
from kernelfeed.manifests.fields import Envelope
from kernelfeed.sources.mapped import PRIVATE, UNFINISHED, Mapped, Skip
from kernelfeed.sources.sol_execbench.manifests import Kernel, KernelManifests, Result
from kernelfeed.text import clip

SubmissionId = Annotated[int, Field(ge=0, lt=2**63)]
_FAILED = ("FAILED", "SYSTEM_ERROR")


class Context(BaseModel):
    model_config = ConfigDict(defer_build=True)

    kernel: Kernel
    gpu: str | None = None
    version: str | None = None


class ListRow(Result):
    """The fields that decide whether a row counts must be present, if only as null."""

    id: SubmissionId
    kernel_id: int | None = None
    submission_mode: str
    status: str
    is_correct: bool | None
    is_disqualified: bool | None = None
    disqualification_reason: str | None = None
    gpu_type: str | None
    evaluation_stack_version: str | None = None


class BoardRow(Result):
    submission_id: SubmissionId
    rank: Annotated[int, Field(ge=1, lt=2**31)] | None = None


class _KernelMapper:
    def __init__(self, context: str) -> None:
        self._context = Context.model_validate_json(context)
        self._manifests = KernelManifests(self._context.kernel)

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        return [self._manifests.operation, self._manifests.suite, *self._manifests.cases()]


class ListMapper(_KernelMapper):
    def map(self, text: str) -> Mapped:
        row, kernel_id = ListRow.model_validate_json(text), self._context.kernel.id
        if None not in (row.kernel_id, kernel_id) and row.kernel_id != kernel_id:
            raise ValueError(f"kernel_id: it is {row.kernel_id}, in the list of kernel {kernel_id}")
        gpu, version = row.gpu_type, row.evaluation_stack_version or "unknown"
        outcome = _list_skip(row) or _latency_skip(row)
        return Mapped(
            outcome or self._manifests.candidate(row.id, row, gpu, version),
            _twin(row, gpu, version),
        )


class BoardMapper(_KernelMapper):
    def map(self, text: str) -> Mapped:
        row = BoardRow.model_validate_json(text)
        gpu, version = self._context.gpu, self._context.version or "unknown"
        outcome = _latency_skip(row) or self._manifests.candidate(
            row.submission_id, row, gpu, version
        )
        return Mapped(outcome, _twin(row, gpu, version), row.rank)


def _list_skip(row: ListRow) -> Skip | None:
    if row.submission_mode != "release":
        return Skip(PRIVATE, "The source no longer shows it in public.")
    if row.is_disqualified:
        why = clip(row.disqualification_reason or "no reason was given", 500)
        return Skip("DISQUALIFIED", f"The source disqualified it: {why}")
    if row.status != "COMPLETED":
        reason = "FAILED" if row.status in _FAILED else UNFINISHED
        return Skip(reason, f"The source gives its status as {clip(row.status, 50)}.")
    if not row.is_correct:
        # Its latency leaves out the cases that failed, and so can beat an honest one.
        return Skip("INCORRECT", "The source does not mark it as correct.")
    return None


def _latency_skip(row: Result) -> Skip | None:
    if row.latency_ms is None or row.latency_ms <= 0:
        return Skip("NO_LATENCY", "The source gives it no positive latency.")
    return None


def _twin(row: Result, gpu: str | None, version: str) -> str | None:
    """A collection upload has one id on the list and another on the board."""
    if row.latency_ms is None or row.sol_score is None:
        return None
    facts = (row.username, row.sol_score, row.latency_ms, gpu, version)
    return hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest()
