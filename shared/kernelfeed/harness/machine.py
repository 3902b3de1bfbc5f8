"""This machine, as measured: from inside the sandbox, from /proc and from NVML."""

import os
import platform
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from kernelfeed.errors import KernelfeedError
from kernelfeed.harness import nvml
from kernelfeed.harness.child.wire import KernelError
from kernelfeed.harness.sandbox import bubblewrap, driver
from kernelfeed.harness.sandbox.confinement import Confinement
from kernelfeed.harness.sandbox.process import Sandboxed
from kernelfeed.harness.sandbox.standby import Standby
from kernelfeed.problems.languages import PACKAGES

_CPU_VENDORS = {"AuthenticAMD": "amd", "GenuineIntel": "intel", "0x41": "arm", "0x61": "apple"}


class Gpu(BaseModel):
    name: str
    uuid: str
    architecture: str
    memory_bytes: int
    l2_bytes: int


class Cpu(BaseModel):
    vendor: str
    name: str
    model: str


class Machine(BaseModel):
    device: str
    timer: str
    torch: str
    torch_cuda: str | None
    cpu_capability: str
    nvcc: str | None
    libraries: dict[str, str]
    # Keys of `problems.languages.PACKAGES`.
    installed: list[str] = []
    cpu: Cpu
    system: str
    gpu: Gpu | None = None
    driver: nvml.DriverFacts = nvml.DriverFacts()
    no_cupti: str | None = None

    @property
    def product(self) -> str:
        return self.gpu.name if self.gpu else self.cpu.name


def probe(within: Confinement, standby: Standby | None = None) -> Machine:
    if within.device == "auto" and not driver.devices():
        within = replace(within, device="cpu")
    if standby:
        likely = "cuda:0" if within.device in ("auto", "cuda") else within.device
        standby.fill(replace(within, device=likely))
    # On a GPU, the probe leaves CUPTI collecting for as long as its process lives.
    spare = standby.peek() if standby and within.device == "cpu" else None
    process = spare or Sandboxed("probe", within, {})
    try:
        with nullcontext() if spare else process:
            modules = {name: each.module for name, each in PACKAGES.items() if each.module}
            facts, _ = process.ask("describe", seconds=within.limits.build_seconds, modules=modules)
    except KernelError as error:
        process.close()
        raise _explained(error, str(process.output), within) from None
    cpu = cpu_from(Path("/proc/cpuinfo").read_text())
    machine = Machine(**facts, cpu=cpu, system=_operating_system())
    if machine.gpu:
        # A sandbox knows its one GPU as the first.
        machine.device = within.device if ":" in within.device else machine.device
        machine.driver = nvml.driver_facts(machine.gpu.uuid)
        check_shareable(machine)
    return machine


def check_shareable(machine: Machine) -> None:
    """Otherwise the probe would work, and every job would lose its second process."""
    if machine.driver.exclusive:
        raise KernelfeedError(
            "NO_DEVICE",
            f"{machine.device} admits one process, and a kernel and its reference are two. Set its "
            "compute mode with `nvidia-smi --compute-mode=DEFAULT`.",
        )


def cpu_from(cpuinfo: str) -> Cpu:
    lines = (line.partition(":") for line in cpuinfo.split("\n\n")[0].splitlines())
    fields = {name.strip(): " ".join(value.split()) for name, _, value in lines}
    # A virtual machine may call every generation "AMD EPYC", and Arm gives no name at all.
    numbers = ("cpu family", "model", "CPU implementer", "CPU part")
    model = ", ".join(f"{name} {fields[name]}" for name in numbers if name in fields)
    return Cpu(
        vendor=_CPU_VENDORS.get(
            fields.get("vendor_id") or fields.get("CPU implementer", ""), "other"
        ),
        name=fields.get("model name")
        or f"{platform.machine()} CPU {fields.get('CPU part', '')}".strip(),
        model=model,
    )


def _operating_system() -> str:
    with suppress(OSError):
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    return platform.system()


def _explained(error: KernelError, output: str, within: Confinement) -> KernelfeedError:
    if error.status == "no_device":
        return KernelfeedError(
            "NO_DEVICE",
            f"There is no device {within.device}: {error}. Install NVIDIA's driver and a CUDA "
            "build of torch, or set KERNELFEED_DEVICE=cpu.",
        )
    said = (output.strip().splitlines() or [str(error)])[-1].rstrip(".")
    if within.bubblewrap is None or error.status != "runtime_error":
        cause = said if error.status == "runtime_error" else str(error).rstrip(".")
        return KernelfeedError("NO_HARNESS", f"torch could not be started: {cause}.")
    if said.startswith("bwrap:") and "mount proc" in said:
        remedy = (
            "Linux gives no new /proc while a mount hides part of this one. A container needs the "
            "security option systempaths=unconfined, and its GPU from a CDI specification without "
            "NVIDIA's hook disable-device-node-modification."
        )
    elif said.startswith("bwrap:") and "execvp" not in said:
        remedy = (
            "It needs user namespaces: on Ubuntu 24.04, allow them for bwrap in an AppArmor "
            "profile; in a container, run as an ordinary user with the security options "
            "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
        )
    elif os.geteuid() == 0:
        remedy = (
            "Kernels run as another user, who must be able to read Python and its packages "
            "(`chmod -R o+rX`)."
        )
    else:
        remedy = "Python and its packages must be in Python's own folders, or a venv's."
    return bubblewrap.unavailable(f"The sandbox does not work here ({said}). {remedy}")
