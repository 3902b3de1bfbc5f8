"""What this machine can do as a worker, and how to mend what it cannot."""

import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from kernelfeed.errors import KernelfeedError, UsageError
from kernelfeed.harness.harness import Harness
from kernelfeed.harness.sandbox import driver
from kernelfeed.harness.self_test import SelfTest, self_test
from kernelfeed.models.base import Model
from kernelfeed.problems.languages import PACKAGES

if TYPE_CHECKING:
    from kernelfeed.harness.machine import Machine


class Finding(Model):
    """`broken` means that a worker would not start. `limited` means that it would do less."""

    subject: str
    state: Literal["ok", "limited", "broken"]
    detail: str
    remedy: str | None = None


class Diagnosis(Model):
    ready: bool
    hardware: str | None
    findings: list[Finding]
    self_test: SelfTest | None = None


async def diagnose(
    device: str, sandbox: str, testing: Callable[[str], None] | None = None
) -> Diagnosis:
    """With `testing`, which is told of its progress, a machine that is ready gets the self-test."""
    findings, harness = [], None
    # After a failure, try again without what failed, so that one run shows every fault.
    while harness is None:
        try:
            harness = await Harness.open(device, sandbox)
        except UsageError:
            raise
        except KernelfeedError as error:
            subject = {"NO_SANDBOX": "sandbox", "NO_DEVICE": "device"}.get(error.code, "pytorch")
            cause, _, remedy = str(error).partition(". ")
            detail = cause.removesuffix(".") + "."
            findings.append(Finding(subject=subject, state="broken", detail=detail, remedy=remedy))
            if subject == "pytorch":
                return Diagnosis(ready=False, hardware=None, findings=findings)
            device, sandbox = ("cpu", sandbox) if subject == "device" else (device, "none")
    broken = {finding.subject for finding in findings}
    others = [_sandbox(harness), *findings_of(harness.machine, has_gpu=bool(driver.devices()))]
    findings += [finding for finding in others if finding.subject not in broken]
    tested = await self_test(harness, testing) if testing and not broken else None
    ready = not broken and (tested is None or tested.passed)
    return Diagnosis(ready=ready, hardware=harness.hardware, findings=findings, self_test=tested)


def findings_of(machine: "Machine", *, has_gpu: bool) -> list[Finding]:
    return [
        _device(machine, has_gpu),
        _timer(machine),
        _finding("pytorch", f"torch {machine.torch}."),
        _triton(machine),
        _cuda(machine),
        _other_languages(machine),
    ]


def _finding(subject: str, detail: str, remedy: str | None = None) -> Finding:
    return Finding(
        subject=subject, state="limited" if remedy else "ok", detail=detail, remedy=remedy
    )


def _sandbox(harness: Harness) -> Finding:
    if harness.bubblewrap is None:
        detail = "None, so a kernel can do all that this user can."
        return _finding("sandbox", detail, "Unset KERNELFEED_SANDBOX.")
    detail = f"bubblewrap {harness.bubblewrap.version}."
    if not harness.bubblewrap.sizes_tmpfs:
        return _finding("sandbox", f"{detail} It cannot cap /tmp.", "Install 0.7 or newer.")
    return _finding("sandbox", detail)


def _device(machine: "Machine", has_gpu: bool) -> Finding:
    if machine.gpu:
        version = machine.driver.version or "unknown"
        facts = f"{machine.device}, {machine.gpu.architecture}, driver {version}"
        return _finding("device", f"{machine.product} ({facts}).")
    remedy = "To check claims made on a GPU, run a worker on one."
    if has_gpu:
        remedy = (
            "To use this machine's GPU, install a CUDA build of torch and unset KERNELFEED_DEVICE."
        )
    return _finding("device", f"{machine.product} (cpu).", remedy)


def _timer(machine: "Machine") -> Finding:
    if machine.timer == "cuda_events":
        detail = f"CUDA events, which overstate short kernels. CUPTI failed ({machine.no_cupti})."
        return _finding("timer", detail, "Install the cupti-python that matches torch's CUDA.")
    return _finding("timer", "CUPTI." if machine.gpu else "perf_counter_ns, on one thread.")


def _triton(machine: "Machine") -> Finding:
    version = machine.libraries.get("triton")
    if version is None:
        return _finding("triton", "Not installed.", "Run `pip install triton`.")
    if machine.gpu is None:
        return _finding("triton", f"Triton {version}: checked in its interpreter, and not timed.")
    if not shutil.which("gcc"):
        return _finding("triton", f"Triton {version} has no C compiler.", "Install gcc.")
    return _finding("triton", f"Triton {version}.")


def _other_languages(machine: "Machine") -> Finding:
    """Few workers need them all, so one that is missing is no fault."""
    others = {n: p for n, p in PACKAGES.items() if n not in ("triton", "nvcc", "cxx")}
    has = [package.title for name, package in others.items() if name in machine.installed]
    lacks = [package.title for name, package in others.items() if name not in machine.installed]
    said = (f"{words}: {', '.join(t)}." for words, t in (("Has", has), ("Lacks", lacks)) if t)
    return _finding("languages", " ".join(said))


def _cuda(machine: "Machine") -> Finding:
    if machine.nvcc is None:
        remedy = "Install the CUDA toolkit, and put nvcc on PATH or set CUDA_HOME."
        return _finding("cuda c++", "nvcc was not found.", remedy)
    if not shutil.which("g++"):
        return _finding("cuda c++", f"nvcc {machine.nvcc} has no host compiler.", "Install g++.")
    if machine.gpu is None:
        return _finding("cuda c++", f"nvcc {machine.nvcc}: compiled, and not run.")
    if "tvm_ffi" not in machine.libraries:
        detail = f"nvcc {machine.nvcc}, without FlashInfer-Bench's default binding."
        return _finding("cuda c++", detail, "Run `pip install apache-tvm-ffi`.")
    return _finding("cuda c++", f"nvcc {machine.nvcc}.")
