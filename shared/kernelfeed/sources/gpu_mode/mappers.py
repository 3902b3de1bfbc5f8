"""Rows of GPU MODE's site and of its dataset as runs."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from kernelfeed.manifests import Sealed, present
from kernelfeed.manifests.fields import Envelope
from kernelfeed.problems.formats import gpu_mode
from kernelfeed.sources.gpu_mode.manifests import (
    COMPARATOR,
    CREDIT,
    Board,
    BoardManifests,
    Submission,
)
from kernelfeed.sources.mapped import Extras, Mapped, Skip, StoredBundle
from kernelfeed.sources.signatures import case_of
from kernelfeed.text import clip

SUITE_FORMAT, CASE_FORMAT = "gpu-mode/submission", "gpu-mode/case"
# The status of a submission that GPU MODE found to cheat.
HACKED = "hacked"
_NO_SCORE = Skip("NO_LATENCY", "The source gives it no positive score.")


class Problem(BaseModel):
    model_config = ConfigDict(defer_build=True)

    task: dict[str, Any]
    # By the path that the task gives.
    sources: dict[str, str]


class Context(BaseModel):
    """Either a board of the table, or the site's cases of one that is not."""

    model_config = ConfigDict(defer_build=True)

    name: str
    runner: Annotated[str, Field(min_length=1, max_length=90)]
    board: Board | None = None
    benchmarks: list[dict[str, Any]] = []
    problem: Problem | None = None


class _Row(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)

    submission_id: Annotated[int, Field(ge=0, lt=2**63)]
    submission_time: str
    file_name: str | None = None


class SiteRow(_Row):
    user_name: str | None
    score: float | None
    rank: Annotated[int, Field(ge=1, lt=2**31)] | None = None


class SuiteRow(_Row):
    user_id: str | int | None
    user_name: str | None
    status: str | None = None
    score: float | None
    code: str | None = None


class Times(BaseModel):
    """The dataset holds them as text."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    spec: str
    mean: float
    best: float | None = None
    worst: float | None = None
    std: float | None = None
    runs: int | None = None


class CaseRow(_Row):
    user_id: str | int | None
    run_score: float
    code: str | None = None
    number: int
    benchmark: Times


class _BoardMapper:
    def __init__(self, context: str) -> None:
        self._context = given = Context.model_validate_json(context)
        board = given.board or Board.from_site(given.name, given.benchmarks)
        self._manifests = BoardManifests(given.name, board)
        self._last: tuple[Submission, StoredBundle | None] | None = None

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        suite = self._manifests.suite
        return [self._manifests.operation, *([suite] if suite else [])]

    def _submission(
        self, row: _Row, score: float, author: str, account: str, code: str | None = None
    ) -> Submission:
        return Submission(
            id=row.submission_id,
            runner=self._context.runner,
            author=author,
            account=account,
            file_name=row.file_name,
            time=row.submission_time,
            score=score,
            code=code,
        )

    def _of_suite(self, submission: Submission, rank: int | None = None) -> Mapped:
        twin = f"{submission.id} {clip(submission.runner, 40)} {submission.score!r}"
        return Mapped(self._manifests.of_suite(submission), twin, rank, self._extras(submission))

    def _extras(self, submission: Submission) -> Extras | None:
        problem = self._context.problem
        if not (submission.code and problem):
            return None
        # A submission's cases come one after another, and share their bundle.
        if self._last is None or self._last[0] != submission:
            make = partial(
                gpu_mode.bundle,
                self._context.name,
                problem.task,
                problem.sources.__getitem__,
                submission.code,
                solution=f"submission-{submission.id}",
                author=submission.author,
            )
            self._last = (submission, StoredBundle.of_a_source(make, CREDIT))
        return Extras(bundle=self._last[1], public=True)


class SiteMapper(_BoardMapper):
    def map(self, text: str) -> Mapped:
        row = SiteRow.model_validate_json(text)
        if row.score is None or row.score <= 0:
            return Mapped(_NO_SCORE)
        author = row.user_name or "anonymous"
        return self._of_suite(self._submission(row, row.score, author, f"name/{author}"), row.rank)


class SuiteMapper(_BoardMapper):
    def map(self, text: str) -> Mapped:
        row = SuiteRow.model_validate_json(text)
        if row.status == HACKED:
            return Mapped(Skip("DISQUALIFIED", "The source disqualified it as a hack."))
        if row.score is None or row.score <= 0:
            return Mapped(_NO_SCORE)
        author, account = row.user_name or f"user {row.user_id}", f"user/{row.user_id}"
        return self._of_suite(self._submission(row, row.score, author, account, row.code))


class CaseMapper(_BoardMapper):
    def map(self, text: str) -> Mapped:
        row = CaseRow.model_validate_json(text)
        times = row.benchmark
        if times.mean <= 0:
            return Mapped(_NO_SCORE)
        # These ids are another numbering than the other configs'.
        author, account = f"anonymised user {row.user_id}", f"anonymised/{row.user_id}"
        submission = self._submission(row, row.run_score, author, account, row.code)
        latency = present(mean=times.mean, minimum=times.best, maximum=times.worst)
        spread = present(
            metric="latency", unit="ns", statistic="std", value=times.std, sampleCount=times.runs
        )
        measured = present(
            timing=present(
                primaryStatistic="mean",
                samples=times.runs,
                latencyNs={name: math.floor(value + 0.5) for name, value in latency.items()},
            ),
            measurements=None if times.std is None else [spread],
        )
        case = case_of(self._manifests.operation, axes_in(times.spec), COMPARATOR)
        metrics = present(mean_ns=times.mean, best_ns=times.best)
        run = self._manifests.of_case(submission, case, row.number, measured, metrics)
        return Mapped(run, extras=self._extras(submission))


def axes_in(spec: str) -> dict[str, int]:
    """From `k: 7168; m: 1024; seed: 8135`."""
    try:
        pairs = (part.split(":") for part in spec.split(";") if part.strip())
        return {name.strip().lower(): int(value) for name, value in pairs}
    except ValueError:
        raise ValueError(f"spec: {clip(spec, 80)!r} is not like 'k: 7168; m: 1024'") from None
