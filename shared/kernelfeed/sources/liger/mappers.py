"""Which of Liger's rows count, and as which runs, with KernelIndex's digests."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, Json

from kernelfeed.manifests import (
    BenchmarkProtocol,
    BenchmarkRun,
    ImplementationRevision,
    Sealed,
    SoftwareProject,
    make,
    names,
    present,
)
from kernelfeed.manifests.fields import Envelope
from kernelfeed.problems.mapping import nanoseconds
from kernelfeed.sources.devices import DEVICES, environment_of
from kernelfeed.sources.mapped import OUTPUTS_UNCHECKED, Candidate, Mapped, Observed, Skip
from kernelfeed.sources.signatures import NOT_ASSERTED, Signature, case_of, is_size
from kernelfeed.text import clip, format_time, parse_time

SOURCE, FORMAT = "liger-kernel-bench", "liger/row"
REPOSITORY_URL = "https://github.com/linkedin/Liger-Kernel"

# These are part of the protocols' digests, so they cannot be reworded.
_TIMED = {
    "forward": "the module forward pass",
    "backward": "the backward pass of the module output given a random upstream gradient",
    "full": "the forward pass plus the backward pass",
}
_COMPARABILITY = (
    "Timed: {}, via triton.testing.do_bench with quantiles 0.5/0.2/0.8 (median with p20/p80 "
    "spread). The upstream CSV records no CUDA, driver, or torch version; the Liger release rides "
    "each run's labels. Comparable only within one kernel, workload, timed pass, and GPU."
)


class _Project(NamedTuple):
    name: str
    licence: str


_LIGER = _Project("liger-kernel", "BSD-2-Clause")
_PROVIDERS = {
    **dict.fromkeys(
        ("liger", "liger_fused_add_rms_norm", "liger_rms_norm", "liger_in_place", "liger_tiled"),
        _LIGER,
    ),
    **dict.fromkeys(("torch", "torch_compile"), _Project("pytorch", "BSD-3-Clause")),
    **dict.fromkeys(
        ("megatron", "megatron-fused", "megatron-unfused"), _Project("megatron-lm", "BSD-3-Clause")
    ),
    "huggingface": _Project("transformers", "Apache-2.0"),
    "deepspeed_tiled": _Project("deepspeed", "Apache-2.0"),
}


class Row(BaseModel):
    model_config = ConfigDict(defer_build=True)

    kernel_name: str
    kernel_provider: str
    kernel_operation_mode: str
    metric_name: str
    metric_unit: str
    x_name: str
    x_value: str
    y_value_50: float
    y_value_20: float
    y_value_80: float
    config: Json[dict[str, Any]] = Field(alias="extra_benchmark_config_str")
    gpu_name: str
    timestamp: str
    liger_version: str = ""


@dataclass(frozen=True)
class _Case:
    axes: dict[str, int]
    scalars: dict[str, Any]
    dtype: str


class Binding(BaseModel):
    model_config = ConfigDict(defer_build=True)

    x: str
    axes: dict[str, str]
    scalars: dict[str, str | float] = {}
    requires: dict[str, Any] = {}
    dtype: str | None = None

    def case(self, row: Row) -> _Case | None:
        """None unless it fits the row."""
        if row.x_name != self.x or not self.requires.items() <= row.config.items():
            return None
        given = row.config | {"x": _x_value(row.x_value)}
        factors = {a: [_whole(given.get(k)) for k in t.split("*")] for a, t in self.axes.items()}
        scalars = {n: given.get(v) if isinstance(v, str) else v for n, v in self.scalars.items()}
        dtype = self.dtype or given.get("dtype")
        if not (
            all(is_size(factor) for each in factors.values() for factor in each)
            and all(type(value) in (int, float) for value in scalars.values())
            and isinstance(dtype, str)
        ):
            return None
        return _Case(
            {axis: math.prod(each) for axis, each in factors.items()},
            {name: {"dtype": "fp32", "value": value} for name, value in scalars.items()},
            names.dtype(dtype.removeprefix("torch.")),
        )


class Kernel(Signature):
    bindings: list[Binding]


class Context(BaseModel):
    model_config = ConfigDict(defer_build=True)

    kernel: Kernel | None


class RowMapper:
    def __init__(self, context: str) -> None:
        self._kernel = Context.model_validate_json(context).kernel
        self._operation = self._kernel.manifest() if self._kernel else None

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        return ()

    def map(self, text: str) -> Mapped:
        row = Row.model_validate_json(text)
        if skip := _skip(row):
            return Mapped(skip)
        if self._kernel is None:
            return Mapped(_unknown("KERNEL", row.kernel_name))
        if row.metric_unit != "ms":
            raise ValueError(f"metric_unit: a speed is in ms, not {clip(row.metric_unit, 20)!r}")
        for binding in self._kernel.bindings:
            if case := binding.case(row):
                return Mapped(self._candidate(row, case))
        return Mapped(Skip("UNKNOWN_CASE", "Its config does not give the kernel's sizes."))

    def _candidate(self, row: Row, case: _Case) -> Candidate:
        operation, mode, provider = self._operation, row.kernel_operation_mode, row.kernel_provider
        assert operation is not None
        workload = case_of(
            operation, case.axes, NOT_ASSERTED, scalars=case.scalars, dtype=case.dtype
        )
        name = f"{row.kernel_name} · {provider}"
        implementation = _implementation(name, provider, operation.digest)
        environment, observed_at = environment_of(row.gpu_name), _observed_at(row.timestamp)
        sizes = [f"{axis}{size}" for axis, size in sorted(case.axes.items())]
        benchmark = f"{row.kernel_name}/{mode}"
        external_id = "/".join(
            (
                *(benchmark, provider, names.kebab(row.gpu_name), "-".join([*sizes, case.dtype])),
                names.kebab(observed_at[:19].replace("T", " ")),
            )
        )
        spread = {20: row.y_value_20, 80: row.y_value_80}
        spread = spread if all(map(math.isfinite, spread.values())) else {}
        measurements = [
            {"metric": "latency", "unit": "ns", "statistic": f"p{share}", "value": nanoseconds(ms)}
            for share, ms in spread.items()
        ]
        run = make(
            BenchmarkRun,
            present(
                name=names.kebab(f"liger {name} {mode}"),
                title=clip(f"{name} · {mode}"),
                labels={"liger_version": clip(row.liger_version)} if row.liger_version else None,
            ),
            present(
                implementationDigest=implementation.digest,
                workloadDigest=workload.digest,
                protocolDigest=_protocol(mode).digest,
                environmentDigest=environment.digest,
                status="passed",
                timing={
                    "primaryStatistic": "median",
                    "latencyNs": {"median": nanoseconds(row.y_value_50)},
                },
                measurements=measurements or None,
                sourceNative={
                    "source": SOURCE,
                    "benchmark": benchmark,
                    "externalId": external_id,
                    "metrics": {f"ms_{s}": ms for s, ms in ({50: row.y_value_50} | spread).items()},
                },
                observedAt=observed_at,
            ),
        )
        return Candidate(
            run=run,
            observed=Observed.of(run),
            implementation=implementation,
            project=_project(_PROVIDERS[provider].name),
            operation=operation,
            workload=workload,
            protocol=_protocol(mode),
            environment=environment,
            source=SOURCE,
            external_id=external_id,
            # Providers share implementations, and kernels operations, so both come from the row.
            author=provider,
            implementation_name=name,
            flags=(OUTPUTS_UNCHECKED,),
        )


def _skip(row: Row) -> Skip | None:
    if row.metric_name != "speed":
        # A time under another name may be a mistyped speed, which would be lost unnoticed.
        if row.metric_name != "memory" and row.metric_unit == "ms":
            raise ValueError(f"metric_name: a time is a 'speed', not {clip(row.metric_name, 20)!r}")
        return Skip("NOT_SPEED", "It does not measure speed.")
    if not 0 < row.y_value_50 < math.inf:
        return Skip("NO_LATENCY", "The source gives it no positive latency.")
    for what, name, known in (
        ("PROVIDER", row.kernel_provider, _PROVIDERS),
        ("MODE", row.kernel_operation_mode, _TIMED),
        ("GPU", row.gpu_name, DEVICES),
    ):
        if name not in known:
            return _unknown(what, name)
    return None


def _unknown(what: str, name: str) -> Skip:
    return Skip(f"UNKNOWN_{what}", f"Nothing is known of {clip(name, 100)!r}.")


def _x_value(cell: str) -> float:
    # `8.192` may be thousands.
    if not re.fullmatch(r"[0-9]+(\.[0-9]{1,2}|\.[0-9]{4,})?(e\+?[0-9]+)?", cell.lower()):
        raise ValueError(f"x_value: {clip(cell, 40)!r} is not a plain number")
    return float(cell)


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _observed_at(timestamp: str) -> str:
    try:
        return format_time(parse_time(timestamp))
    except ValueError as error:
        raise ValueError(f"timestamp: {error}, such as 2024-09-03 15:31:39") from None


def _implementation(name: str, provider: str, operation: str) -> Sealed[ImplementationRevision]:
    project = _PROVIDERS[provider]
    own = project == _LIGER
    install = {"name": "pip", "install": {"kind": "pip", "package": project.name}}
    return make(
        ImplementationRevision,
        {"name": names.kebab(name), "title": clip(name), "authors": [{"name": provider}]},
        present(
            projectRevision={},
            operation={"specDigest": operation},
            callable={"language": "triton" if own else "python"},
            support={"hardwareArchitectures": [], "dtypes": []},
            licensing=present(declared=project.licence, concluded=project.licence if own else None),
            buildVariants=[install] if own else None,
        ),
    )


@cache
def _project(name: str) -> Sealed[SoftwareProject]:
    return make(SoftwareProject, {"name": name}, {"name": name, "kind": "library"})


@cache
def _protocol(mode: str) -> Sealed[BenchmarkProtocol]:
    return make(
        BenchmarkProtocol,
        {"name": f"liger-bench-{mode}", "title": f"Liger-Kernel's benchmarks, {mode} pass"},
        {
            "harness": {"name": "Liger-Kernel benchmark scripts", "repository": REPOSITORY_URL},
            "measurement": {"timer": "cuda_events", "primaryStatistic": "median"},
            "comparability": {
                "family": "liger_kernel_bench",
                "notes": _COMPARABILITY.format(_TIMED[mode]),
            },
        },
    )
