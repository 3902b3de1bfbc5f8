"""One of KernelBench's baseline times as a run."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from kernelfeed.manifests import (
    BenchmarkProtocol,
    BenchmarkRun,
    ImplementationRevision,
    OperationSpec,
    Sealed,
    make,
    names,
)
from kernelfeed.manifests.fields import Envelope
from kernelfeed.models.credits import Credit
from kernelfeed.problems.formats import kernelbench
from kernelfeed.problems.mapping import nanoseconds
from kernelfeed.sources.devices import DEVICES, environment_of
from kernelfeed.sources.mapped import (
    OUTPUTS_UNCHECKED,
    Candidate,
    Extras,
    Mapped,
    Observed,
    Skip,
    StoredBundle,
)
from kernelfeed.sources.shapes import object_in
from kernelfeed.sources.signatures import NOT_ASSERTED, Signature, case_of
from kernelfeed.text import clip

SOURCE, FORMAT = "kernelbench", "kernelbench/timing"
REPOSITORY_URL = "https://github.com/ScalingIntelligence/KernelBench"
CREDIT = Credit(
    source=SOURCE,
    name="KernelBench",
    attribution="KernelBench, copyright 2023 Anne Ouyang, Simon Guo and Azalia Mirhoseini",
    url=REPOSITORY_URL,
    licence="MIT",
    licence_url=f"{REPOSITORY_URL}/blob/main/LICENSE",
    terms="Copies keep its copyright notice and its licence.",
)
# The files name neither the problems' version nor a date, so both are this commit's.
COMMIT, _OBSERVED_AT = "423217d9fda91e0c2d67e4a43bf62f96f6d104f1", "2026-03-05T08:38:15.000Z"
# Part of the protocol's digest, so it cannot be reworded.
_COMPARABILITY = (
    "Mean of 100 timed forward passes (CUDA events, warm-up excluded) of the reference module on "
    "fixed inputs; the 95% interval is the mean's, from the reported standard deviation. The "
    "upstream JSON records no torch or CUDA version. Comparable only within one problem and one "
    "timing host."
)


class Mode(NamedTuple):
    name: str
    interface: str
    title: str
    # What makes a solution of the problem's own file.
    wrapper: str = ""


_COMPILED = """

class ModelNew(Model):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.compile(backend="inductor", mode="default")
"""

MODES = {
    "baseline_time_torch.json": Mode("torch", "torch_eager", "PyTorch eager"),
    "baseline_time_torch_compile_inductor_default.json": Mode(
        "torch-compile-inductor", "torch_compile_inductor", "torch.compile", _COMPILED
    ),
}
_Milliseconds = Annotated[float, Field(ge=0)]


class Timing(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)

    mean: float
    std: _Milliseconds
    min: _Milliseconds
    max: _Milliseconds
    num_trials: Annotated[int, Field(gt=0, lt=2**31)]
    hardware: str


class Problem(BaseModel):
    model_config = ConfigDict(defer_build=True)

    sha256: str
    bytes: int
    family: str
    axes: dict[str, int]
    inputs: list[str]
    scalars: dict[str, int | float] = {}
    code: str | None = None


class Context(BaseModel):
    model_config = ConfigDict(defer_build=True)

    host: str
    file: str
    # By `<level>/<problem file>`.
    problems: dict[str, Problem]


class TimingMapper:
    def __init__(self, context: str) -> None:
        self._context = Context.model_validate_json(context)
        if self._context.file not in MODES:
            raise ValueError("file: it is none of KernelBench's")
        self._mode = MODES[self._context.file]

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        return ()

    def map(self, text: str) -> Mapped:
        ((name, row),) = object_in(text.encode()).items()
        if (problem := self._context.problems.get(name)) is None:
            return Mapped(Skip("UNKNOWN_PROBLEM", "The shapes of its inputs are not known."))
        timing = None if row is None else Timing.model_validate(row)
        if timing is None or timing.mean <= 0:
            return Mapped(Skip("NO_LATENCY", "The source gives it no positive latency."))
        if timing.hardware not in DEVICES:
            detail = f"Nothing is known of {clip(timing.hardware, 100)!r}."
            return Mapped(Skip("UNKNOWN_GPU", detail))
        return Mapped(self._candidate(name, problem, timing), extras=self._extras(name, problem))

    def _extras(self, name: str, problem: Problem) -> Extras | None:
        if problem.code is None:
            return None
        mode, file = self._mode, name.partition("/")[2]
        code = problem.code + mode.wrapper
        make = partial(
            kernelbench.bundle, file, problem.code, code, solution=mode.name, author=mode.title
        )
        return Extras(bundle=StoredBundle.of_a_source(make, CREDIT), public=True)

    def _candidate(self, name: str, problem: Problem, timing: Timing) -> Candidate:
        context, mode = self._context, self._mode
        operation = _operation(name, problem)
        scalars = {
            scalar: {"dtype": "int32" if isinstance(value, int) else "fp32", "value": value}
            for scalar, value in problem.scalars.items()
        }
        workload = case_of(operation, problem.axes, NOT_ASSERTED, scalars=scalars)
        implementation = self._implementation(name, problem, operation.digest)
        environment = environment_of(timing.hardware)
        external_id = f"{context.host}/{mode.name}/{name}"
        margin = 1.96 * timing.std / math.sqrt(timing.num_trials)
        interval = (max(timing.mean - margin, timing.min), timing.mean + margin)
        spread = nanoseconds(timing.std)
        run = make(
            BenchmarkRun,
            {"name": names.kebab(external_id), "title": clip(f"{mode.title} · {name}")},
            {
                "implementationDigest": implementation.digest,
                "workloadDigest": workload.digest,
                "protocolDigest": _protocol().digest,
                "environmentDigest": environment.digest,
                "status": "passed",
                "timing": {
                    "primaryStatistic": "mean",
                    "samples": timing.num_trials,
                    "latencyNs": {
                        "mean": nanoseconds(timing.mean),
                        "minimum": nanoseconds(timing.min),
                        "maximum": nanoseconds(timing.max),
                        "confidence95": [nanoseconds(end) for end in interval],
                    },
                },
                "measurements": [
                    {"metric": "latency", "unit": "ns", "statistic": "std", "value": spread}
                ],
                "sourceNative": {
                    "source": SOURCE,
                    "benchmark": f"{context.host}/{context.file}",
                    "externalId": external_id,
                    "metrics": {
                        f"{each}_ms": getattr(timing, each)
                        for each in ("mean", "std", "min", "max")
                    },
                },
                "observedAt": _OBSERVED_AT,
            },
        )
        return Candidate(
            run=run,
            observed=Observed.of(run),
            implementation=implementation,
            project=None,
            operation=operation,
            workload=workload,
            protocol=_protocol(),
            environment=environment,
            source=SOURCE,
            external_id=external_id,
            author=mode.title,
            implementation_name=mode.title,
            flags=(OUTPUTS_UNCHECKED,),
        )

    def _implementation(
        self, name: str, problem: Problem, operation: str
    ) -> Sealed[ImplementationRevision]:
        mode = self._mode
        return make(
            ImplementationRevision,
            {"name": mode.name, "title": mode.title, "authors": [{"name": mode.title}]},
            {
                "projectRevision": {},
                "operation": {"specDigest": operation},
                "callable": {
                    "language": "python",
                    "symbol": "Model.forward",
                    "interface": mode.interface,
                },
                "support": {"hardwareArchitectures": [], "dtypes": []},
                "source": {
                    "contentDigest": f"sha256:{problem.sha256}",
                    "sizeBytes": problem.bytes,
                    "fileName": name.partition("/")[2],
                },
                "licensing": {"declared": "MIT", "concluded": "MIT"},
            },
        )


def _operation(name: str, problem: Problem) -> Sealed[OperationSpec]:
    title = f"KernelBench {name.removesuffix('.py')}"
    signature = Signature(
        name=names.kebab(title).strip("-"),
        title=title,
        family=problem.family,
        # Nothing says what shape the output has.
        variables=[*problem.axes, "out"],
        inputs=problem.inputs,
        outputs=["out: float[out]"],
    )
    file = {
        "uri": f"{REPOSITORY_URL}/blob/{COMMIT}/KernelBench/{name}",
        "digest": f"sha256:{problem.sha256}",
    }
    return signature.manifest({"language": "python", "artifact": file})


@cache
def _protocol() -> Sealed[BenchmarkProtocol]:
    return make(
        BenchmarkProtocol,
        {"name": "kernelbench-baseline-timing", "title": "KernelBench's timing scripts"},
        {
            "harness": {"name": "KernelBench timing scripts", "repository": REPOSITORY_URL},
            "measurement": {"timer": "cuda_events", "primaryStatistic": "mean"},
            "comparability": {"family": "kernelbench_baseline_timing", "notes": _COMPARABILITY},
        },
    )
