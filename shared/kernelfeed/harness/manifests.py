"""The protocol and the environment. Runs are compared only when both match, so each holds all
that bears on a result, and nothing that changes from one rerun to the next."""

import platform
from collections.abc import Sequence
from typing import Any

from kernelfeed.harness.case import WARM_UPS
from kernelfeed.harness.machine import Machine
from kernelfeed.harness.measurement import HARNESS_NAME, MATCHING, CaseMeasurement, held_clock
from kernelfeed.manifests import API_VERSION, names, present
from kernelfeed.manifests.digests import digest, digest_bytes
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.rule import Conditions
from kernelfeed.text import clip

# Raise it when a change to the harness would change a kernel's time.
METHOD_VERSION = "1"


def protocol(
    machine: Machine, bundle: Bundle, cases: Sequence[CaseMeasurement] = ()
) -> dict[str, Any]:
    # No other digest covers the reference's text or the matched ratio. Without them here, a bundle
    # with an easier reference would rank beside honest ones.
    reference = digest_bytes((bundle.definition.reference or "").strip().encode())
    if code := bundle.definition.problem_code:
        reference = digest([reference, code.tests])
    rules = (bundle.problem_format.rule(bundle.definition, case) for case in bundle.workloads)
    ratio = min(rule.matched_ratio for rule in rules)
    caches, policy = "One thread, with warm caches.", {}
    if machine.gpu:
        caches = _flush(bundle.problem_format.conditions(bundle.definition))
    if any(case.clocks_mhz for case in cases):
        held = held_clock(cases, machine.driver.max_core_mhz)
        caches += f" The core clock is held at {held} MHz." if held else ""
        policy = {"devicePolicy": {"clocksLocked": held is not None}}
    spec = {
        "harness": {"name": HARNESS_NAME, "version": METHOD_VERSION},
        "measurement": {
            "timer": machine.timer,
            "synchronization": "device" if machine.gpu else "none",
            "compileIncluded": False,
            "setupIncluded": False,
            "warmupIterations": WARM_UPS,
            "inputRegeneration": "every_call",
            "outlierPolicy": "None are dropped.",
            "primaryStatistic": "median",
        },
        "correctness": {"reference": reference, "comparator": "kernelfeed"},
        "comparability": {
            "family": "kernelfeed",
            "notes": f"{caches}{MATCHING}{ratio * 100:g}% of each output must match.",
        },
    }
    return _manifest("BenchmarkProtocol", f"Kernelfeed rerun, {machine.timer}", spec | policy)


def _flush(conditions: Conditions) -> str:
    if not conditions.flushes:
        return "L2 is not flushed."
    return f"L2 is flushed before each call{'' if conditions.waits else ', with no wait'}."


def environment(machine: Machine) -> dict[str, Any]:
    gpu, cpu, driver = machine.gpu, machine.cpu, machine.driver
    software = {
        "operatingSystem": clip(machine.system),
        "framework": {"name": "pytorch", "version": machine.torch},
        "libraries": {"python": platform.python_version()},
    }
    if gpu is None:
        # Triton and nvcc are left out, since nothing that is timed on a CPU uses them.
        hardware = {
            "vendor": cpu.vendor,
            "product": clip(cpu.name),
            "architecture": names.token(platform.machine()),
            "formFactor": clip(f"{cpu.model}, {machine.cpu_capability}", 100),
        }
        spec = {"hardware": hardware, "software": software}
    else:
        spec = {
            "hardware": present(
                vendor="nvidia",
                product=clip(gpu.name),
                architecture=gpu.architecture,
                memoryBytes=gpu.memory_bytes,
                count=1,
            ),
            "software": software
            | present(
                driver=driver.version,
                cudaToolkit=machine.torch_cuda,
                compiler=machine.nvcc and f"nvcc {machine.nvcc}",
                libraries={"python": platform.python_version()} | machine.libraries,
            ),
            "settings": present(
                eccEnabled=driver.ecc_enabled,
                powerLimitWatts=driver.power_limit_watts,
                persistenceMode=driver.persistence_mode,
            ),
        }
    return _manifest("ExecutionEnvironment", f"{machine.product}, torch {machine.torch}", spec)


def _manifest(kind: str, title: str, spec: dict[str, Any]) -> dict[str, Any]:
    metadata = {"name": names.kebab(title), "title": clip(title)}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
