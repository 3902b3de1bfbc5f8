"""The manifests of a GPU MODE board and its submissions, with KernelIndex's digests."""

import hashlib
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal, Self

from kernelfeed.manifests import (
    BenchmarkProtocol,
    BenchmarkRun,
    ExecutionEnvironment,
    ImplementationRevision,
    Sealed,
    SoftwareProject,
    WorkloadCase,
    WorkloadSuite,
    make,
    names,
    present,
)
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.manifests.names import Hardware
from kernelfeed.models.credits import Credit
from kernelfeed.problems.mapping import slug_of
from kernelfeed.sources.mapped import Candidate, Observed
from kernelfeed.sources.signatures import Signature
from kernelfeed.text import clip, format_time, parse_time

SOURCE = "gpumode-kernelbot"
DATASET = "GPUMODE/kernelbot-data"
DATASET_URL = f"https://huggingface.co/datasets/{DATASET}"
PROBLEMS = "gpu-mode/reference-kernels"
COMPARATOR = "kernelbot_eval"
CREDIT = Credit(
    source=SOURCE,
    name="GPU MODE KernelBot",
    attribution="GPU Mode and the KernelBot dataset",
    url=DATASET_URL,
    licence="June 9 Researcher Reciprocity License",
    licence_url=f"{DATASET_URL}/blob/main/LICENSE",
    terms=(
        "Copies give this credit, link to the licence, and note their changes: Kernelfeed "
        "keeps some of each author's submissions, and restates them as manifests. The licence "
        "restricts AI training. A submission's own licence is unknown, and gpumode.com, the "
        "origin of runs without code, states none."
    ),
)
# No kernel is this fast, and none needs the function with which the evaluator sums up its times.
LEAST_SCORE, TAMPERING = 1e-9, "calculate_stats"

_B200 = Hardware("nvidia", "NVIDIA B200", "sm_100")
_MI300X = Hardware("amd", "AMD Instinct MI300X", "gfx942")
_RUNNERS = {
    **dict.fromkeys(("B200", "B200_Nebius", "NVIDIA"), _B200),
    "H100": Hardware("nvidia", "NVIDIA H100", "sm_90"),
    "A100": Hardware("nvidia", "NVIDIA A100", "sm_80"),
    "L4": Hardware("nvidia", "NVIDIA L4", "sm_89"),
    "T4": Hardware("nvidia", "NVIDIA T4", "sm_75"),
    **dict.fromkeys(("MI300", "AMD Instinct MI300X"), _MI300X),
    "AMD Instinct MI325X": Hardware("amd", "AMD Instinct MI325X", "gfx942"),
    "MI355X": Hardware("amd", "AMD Instinct MI355X", "gfx950"),
}
# Parts of the protocols' digests, so they cannot be reworded.
_OF_A_CASE = (
    "Per-case wall-clock statistics as published in the KernelBot dataset. Comparable only within "
    "one leaderboard problem and GPU type; runner software versions ride each run's labels."
)
_OF_A_SUITE = (
    "Aggregate leaderboard score in seconds over the problem's published benchmark suite, as "
    "computed by the upstream ranked run. Comparable only within one leaderboard problem and "
    "runner type."
)


class Board(Signature):
    """As in `boards.toml`."""

    ranking_by: Literal["geom", "last"] | None = None
    case_axes: list[str] = []  # noqa: RUF012
    cases: list[list[int | None]] = []  # noqa: RUF012
    case_ids: list[str] = []  # noqa: RUF012

    @classmethod
    def from_site(cls, name: str, benchmarks: list[dict[str, Any]]) -> Self:
        """Of a board that is in no table, only the sizes of its cases are known."""
        if not benchmarks:
            raise ValueError("benchmarks: the board has no case")
        cases = [
            {names.argument_name(k): v for k, v in case.items() if type(v) is int}
            for case in benchmarks
        ]
        axes = list(dict.fromkeys(axis for case in cases for axis in case))
        return cls(
            name=f"gpumode-{slug_of(name)}",
            title=name,
            family=slug_of(name),
            variables=axes,
            inputs=["input: unknown"],
            outputs=["output: unknown"],
            case_axes=axes,
            cases=[[case.get(axis) for axis in axes] for case in cases],
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Submission:
    id: int
    runner: str
    author: str
    # Tells two authors of one name apart.
    account: str
    file_name: str | None
    time: str
    score: float
    code: str | None = None


class BoardManifests:
    def __init__(self, name: str, board: Board) -> None:
        self._name, self._board = name, board
        self.operation = board.manifest()
        self._statistic = "geomean" if board.ranking_by == "geom" else "unspecified"
        self.suite = self._suite() if board.cases else None

    def of_suite(self, submission: Submission) -> Candidate:
        if self.suite is None:
            raise ValueError("its board has no suite")
        score = {"metric": "score", "unit": "s", "statistic": self._statistic}
        return self._candidate(
            submission,
            self.suite,
            _protocol(self._statistic),
            _environment(submission.runner, is_fleet=True),
            self._name,
            {"measurements": [score | {"value": submission.score}]},
            {},
        )

    def of_case(
        self,
        submission: Submission,
        case: Sealed[WorkloadCase],
        number: int,
        measured: dict[str, Any],
        metrics: dict[str, float],
    ) -> Candidate:
        environment = _environment(submission.runner, is_fleet=False)
        benchmark = f"{self._name}/{number}"
        return self._candidate(
            submission, case, _protocol("mean"), environment, benchmark, measured, metrics
        )

    def _candidate(
        self,
        submission: Submission,
        workload: Sealed[WorkloadCase] | Sealed[WorkloadSuite],
        protocol: Sealed[BenchmarkProtocol],
        environment: Sealed[ExecutionEnvironment],
        benchmark: str,
        measured: dict[str, Any],
        metrics: dict[str, float],
    ) -> Candidate:
        implementation, external_id = (
            self._implementation(submission),
            f"submission/{submission.id}",
        )
        run = make(
            BenchmarkRun,
            {
                "name": f"kernelbot-submission-{submission.id}",
                "title": clip(f"{submission.author} · {benchmark} · {submission.runner}"),
            },
            {
                "implementationDigest": implementation.digest,
                "workloadDigest": workload.digest,
                "protocolDigest": protocol.digest,
                "environmentDigest": environment.digest,
                "status": "passed",
                **measured,
                "sourceNative": {
                    "source": SOURCE,
                    "benchmark": benchmark,
                    "externalId": external_id,
                    "metrics": metrics | {"leaderboard_score_s": submission.score},
                },
                "observedAt": format_time(parse_time(submission.time)),
            },
        )
        return Candidate(
            run=run,
            observed=Observed.of(run),
            implementation=implementation,
            project=_project(submission.author, submission.account),
            operation=self.operation,
            workload=workload,
            protocol=protocol,
            environment=environment,
            source=SOURCE,
            external_id=external_id,
            author=submission.author,
            implementation_name=f"submission-{submission.id}",
            implausible=submission.score < LEAST_SCORE or TAMPERING in (submission.code or ""),
        )

    def _implementation(self, submission: Submission) -> Sealed[ImplementationRevision]:
        hardware, code = _hardware(submission.runner), (submission.code or "").encode()
        inputs = self.operation.manifest.spec.inputs
        source = present(
            contentDigest=digest_bytes(code),
            sizeBytes=len(code),
            fileName=submission.file_name and clip(submission.file_name),
        )
        return make(
            ImplementationRevision,
            {
                "name": f"kernelbot-submission-{submission.id}",
                "title": clip(f"{submission.author} · {self._name}"),
                "authors": [{"name": clip(submission.author)}],
            },
            present(
                projectRevision={"version": f"submission-{submission.id}"},
                operation={"specDigest": self.operation.digest},
                callable={"language": "python"},
                licensing={},
                support={
                    "hardwareArchitectures": [hardware.architecture],
                    "productsTested": [hardware.product],
                    "dtypes": [kind.dtype for a in inputs if (kind := a.tensor or a.scalar)],
                },
                source=source if code else None,
            ),
        )

    def _suite(self) -> Sealed[WorkloadSuite]:
        board = self._board
        ids = board.case_ids or map(str, range(len(board.cases)))
        cases = [
            {"externalId": name, "axes": present(**dict(zip(board.case_axes, sizes, strict=True)))}
            for name, sizes in zip(ids, board.cases, strict=True)
        ]
        return make(
            WorkloadSuite,
            {"name": f"{board.name}-suite", "title": clip(f"GPU MODE's cases for {self._name}")},
            {
                "operationSpecDigest": self.operation.digest,
                "cases": cases,
                "correctness": {"comparator": COMPARATOR},
                "aggregation": {"metric": "score", "statistic": self._statistic},
            },
        )


def _hardware(runner: str) -> Hardware:
    return _RUNNERS.get(runner) or Hardware("unknown", runner, "unknown")


@lru_cache(maxsize=64)
def _environment(runner: str, *, is_fleet: bool) -> Sealed[ExecutionEnvironment]:
    """The runner's name keeps fleets of one GPU apart."""
    hardware = _hardware(runner)
    fleet = {"formFactor": f"runner:{runner}"} if is_fleet else {}
    return make(
        ExecutionEnvironment,
        {
            "name": names.kebab(f"{SOURCE} {runner}"),
            "title": clip(f"GPU MODE's runner {runner}: {hardware.product}"),
        },
        {"hardware": hardware._asdict() | fleet, "software": {}},
    )


@cache
def _protocol(statistic: str) -> Sealed[BenchmarkProtocol]:
    of_a_case = statistic == "mean"
    return make(
        BenchmarkProtocol,
        {
            "name": f"{SOURCE}-{statistic}",
            "title": f"KernelBot's ranked run, {'by case' if of_a_case else 'as one score'}",
        },
        {
            "harness": {
                "name": "reference-kernels eval.py",
                "repository": f"https://github.com/{PROBLEMS}",
            },
            "measurement": {"timer": "wall_clock", "primaryStatistic": statistic},
            "correctness": {
                "reference": "problem reference implementation",
                "comparator": COMPARATOR,
            },
            "comparability": {
                "family": "gpumode_kernelbot",
                "notes": _OF_A_CASE if of_a_case else _OF_A_SUITE,
            },
        },
    )


@lru_cache(maxsize=2048)
def _project(author: str, account: str) -> Sealed[SoftwareProject]:
    mark = hashlib.sha256(account.encode()).hexdigest()[:8]
    host = f"{SOURCE}/{account}"
    return make(
        SoftwareProject,
        {"name": "-".join(filter(None, ("kernelbot-user", names.kebab(author), mark)))},
        {
            "name": clip(author),
            "host": {"kind": "other", "id": host if len(host) <= 200 else f"{host[:191]}#{mark}"},
        },
    )
