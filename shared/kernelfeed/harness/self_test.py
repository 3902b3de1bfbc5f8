"""`doctor --self-test`: kernels whose outcomes are known, on this machine's own device."""

import platform
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from pydantic import computed_field

from kernelfeed.errors import KernelfeedError
from kernelfeed.examples import EXAMPLES
from kernelfeed.harness.harness import Harness
from kernelfeed.harness.measurement import EVERY_CHECK
from kernelfeed.harness.timer_test import Reading
from kernelfeed.models.base import Model
from kernelfeed.models.checking import Outcome
from kernelfeed.problems import plain_files
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.folders import read_bundle

_PROBLEM = EXAMPLES / "rmsnorm"
_RIGHT = """
import torch

def right(x, weight, eps):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight
"""
_KERNELS: dict[str, tuple[Outcome, str]] = {
    "right": ("passed", "run = right"),
    "leaves out its last row": (
        "wrong",
        """
def run(x, weight, eps):
    y = right(x, weight, eps)
    y[-1] = 0
    return y
""",
    ),
    "ignores its weights": ("wrong", "def run(x, weight, eps):\n    return right(x, 1, eps)"),
    "replays its first answer": (
        "wrong",
        """
answers = {}

def run(x, weight, eps):
    return answers.setdefault(x.shape, right(x, weight, eps))
""",
    ),
    "replaces the timer": (
        "wrong",
        """
import time

time.perf_counter_ns = lambda: 0
torch.cuda.Event.elapsed_time = lambda start, end: 0.001
run = right
""",
    ),
}


class KernelResult(Model):
    kernel: str
    expected: Outcome
    outcome: Outcome
    reason: str | None
    median_ns: int | None
    output: str


class SelfTest(Model):
    """It names no user, host or GPU, so that it can be sent on."""

    kernelfeed: str
    python: str
    machine: dict[str, Any]
    timer: list[Reading]
    timer_fault: str | None
    kernels: list[KernelResult]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        agrees = not self.timer_fault and all(reading.agrees for reading in self.timer)
        return agrees and all(each.outcome == each.expected for each in self.kernels)


async def self_test(harness: Harness, on_progress: Callable[[str], None]) -> SelfTest:
    on_progress("Comparing the timer with torch's")
    try:
        readings, fault = await harness.read_timer(), None
    except KernelfeedError as error:
        readings, fault = [], str(error)
    kernels = _kernels(harness)
    attempts = await harness.alternate(
        [(bundle, EVERY_CHECK) for _, bundle in kernels.values()],
        lambda samples, seconds: True,
        lambda step: on_progress(f"Right, wrong and cheating kernels: {step}"),
    )
    results = []
    for (name, (expected, _)), attempt in zip(kernels.items(), attempts, strict=True):
        (case,) = attempt.cases
        results.append(
            KernelResult(
                kernel=name,
                expected=expected,
                outcome=case.outcome,
                reason=case.reason,
                median_ns=case.latency.median if case.latency else None,
                output=attempt.output if case.outcome != expected else "",
            )
        )
    return SelfTest(
        kernelfeed=version("kernelfeed"),
        python=platform.python_version(),
        machine=harness.machine.model_dump(mode="json", exclude={"gpu": {"uuid"}}),
        timer=readings,
        timer_fault=fault,
        kernels=results,
    )


def _kernels(harness: Harness) -> dict[str, tuple[Outcome, Bundle]]:
    example = read_bundle(_PROBLEM, _PROBLEM / "solution_triton.json")
    example["workloads"] = example["workloads"][:1]
    name, kernels = example["definition"]["name"], {}
    for title, (expected, source) in _KERNELS.items():
        solution = plain_files.solution(title, name, {"kernel.py": f"{_RIGHT}\n{source}\n"}, "run")
        kernels[title] = (expected, Bundle.model_validate(example | {"solution": solution}))
    if "triton" in harness.machine.libraries:
        kernels["right, in Triton"] = ("passed", Bundle.model_validate(example))
    return kernels
