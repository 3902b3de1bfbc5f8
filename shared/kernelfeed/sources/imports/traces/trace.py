"""One evaluation of one solution on one workload, as the two harnesses write it."""

import json
import math
from contextlib import suppress
from datetime import datetime
from hashlib import blake2b
from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field

from kernelfeed.manifests.run import Status
from kernelfeed.problems.definition import KernelFile, Workload
from kernelfeed.text import parse_time, storable


def _finite_or_absent(value: object) -> object:
    """NaN and Infinity, quoted or bare, say only that there is no figure."""
    if isinstance(value, bool):
        raise ValueError("expected a number")
    with suppress(ValueError):
        if isinstance(value, str | float) and not math.isfinite(float(value)):
            return None
    return value


def _status(value: object) -> object:
    name = value.strip().lower() if isinstance(value, str) else value
    return "suspected_reward_hack" if name == "reward_hack" else name


def _time(value: object) -> datetime:
    if not isinstance(value, str):
        raise ValueError("expected an ISO 8601 time")
    return parse_time(value)


Figure = Annotated[Annotated[float, Field(ge=0)] | None, BeforeValidator(_finite_or_absent)]


class Environment(KernelFile):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    # FlashInfer-Bench called it `device` in 2025.
    hardware: Annotated[
        str, Field(min_length=1, validation_alias=AliasChoices("hardware", "device"))
    ]
    libs: Annotated[dict[str, str | None], BeforeValidator(lambda libs: libs or {})] = Field(
        default_factory=dict
    )


class Errors(KernelFile):
    max_absolute_error: Figure = None
    max_relative_error: Figure = None


class Performance(KernelFile):
    latency_ms: Figure
    reference_latency_ms: Figure = None
    speedup_factor: Figure = None


class Evaluation(KernelFile):
    status: Annotated[Status, BeforeValidator(_status)]
    environment: Environment
    timestamp: Annotated[datetime, BeforeValidator(_time)]
    log: str | None = None
    correctness: Errors | None = None
    performance: Performance | None = None

    def log_bytes(self) -> bytes:
        try:
            return (self.log or "").encode()
        except UnicodeError:
            return storable(self.log or "").encode()


class Trace(KernelFile):
    definition: Annotated[str, Field(min_length=1, max_length=200)]
    workload: Workload
    solution: Annotated[str, Field(min_length=1)]
    evaluation: Evaluation


def result_name(trace: Trace) -> str:
    """Equal for two lines that tell of one evaluation: one solution, workload, GPU and moment."""
    workload, evaluation = trace.workload.model_dump(exclude_none=True), trace.evaluation
    where_and_when = (evaluation.environment.hardware, evaluation.timestamp.isoformat())
    text = json.dumps([trace.definition, trace.solution, workload, *where_and_when], sort_keys=True)
    return blake2b(text.encode(), digest_size=16).hexdigest()
