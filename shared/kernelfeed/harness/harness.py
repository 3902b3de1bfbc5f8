import asyncio
import re
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self, TypeVar

from kernelfeed.errors import KernelfeedError, UsageError
from kernelfeed.harness.measurement import EVERY_CHECK, Checks, Measurement
from kernelfeed.harness.sandbox.bubblewrap import Bubblewrap
from kernelfeed.harness.sandbox.limits import Limits
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.runnable import check_runnable

if TYPE_CHECKING:
    from kernelfeed.harness.machine import Machine

T = TypeVar("T")
_NEEDS = ("torch", "numpy", "psutil", "pynvml", "safetensors")
_PROBE_SECONDS = 300


@dataclass(frozen=True)
class Harness:
    machine: "Machine"
    bubblewrap: Bubblewrap | None
    limits: Limits

    @classmethod
    async def open(cls, device: str = "auto", sandbox: str = "bubblewrap") -> Self:
        """Try the sandbox and the device. Raises `KernelfeedError`, saying how to mend either."""
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,3})?", device, re.ASCII):
            raise UsageError(
                "BAD_DEVICE", f"A device is auto, cpu, cuda or cuda:N, not {device!r}."
            )
        if sandbox not in ("bubblewrap", "none"):
            raise UsageError("BAD_SANDBOX", f"A sandbox is bubblewrap or none, not {sandbox!r}.")
        _require_packages()
        # Imported only now, so that a machine without those packages gets the sentence above.
        from kernelfeed.harness.machine import probe
        from kernelfeed.harness.sandbox.confinement import Confinement
        from kernelfeed.harness.settings import HarnessSettings

        settings = HarnessSettings.load(connection_file=False)
        bubblewrap = Bubblewrap.find(settings.bwrap) if sandbox == "bubblewrap" else None
        limits, deadline = settings.limits(), time.monotonic() + _PROBE_SECONDS
        machine = await _in_thread(
            lambda stop: probe(Confinement(bubblewrap, limits, device, stop, deadline))
        )
        return cls(machine, bubblewrap, limits)

    @property
    def hardware(self) -> str:
        return self.machine.product

    @property
    def device(self) -> str:
        return self.machine.device

    @property
    def sandbox(self) -> str:
        return "bubblewrap" if self.bubblewrap else "none"

    async def measure(
        self,
        bundle: Bundle,
        on_progress: Callable[[str], None] = lambda _: None,
        checks: Checks = EVERY_CHECK,
    ) -> Measurement:
        """Whatever the kernel does is a measurement. Cancelling this ends its processes."""
        from kernelfeed.harness.job import JobExecution
        from kernelfeed.harness.manifests import environment, protocol
        from kernelfeed.harness.sandbox.confinement import Confinement

        check_runnable(bundle)
        loop = asyncio.get_running_loop()

        def run(stop: threading.Event) -> Measurement:
            deadline = time.monotonic() + self.limits.job_seconds
            within = Confinement(self.bubblewrap, self.limits, self.device, stop, deadline)
            execution = JobExecution(
                bundle,
                self.machine,
                within,
                lambda step: loop.call_soon_threadsafe(on_progress, step),
                checks,
            )
            cases = execution.run()
            return Measurement(
                protocol=protocol(self.machine, bundle, cases),
                environment=environment(self.machine),
                sandbox=self.sandbox,
                cases=cases,
                log=execution.log(),
                conditions=bundle.problem_format.conditions(bundle.definition),
            )

        return await _in_thread(run)


def _require_packages() -> None:
    if sys.platform != "linux":
        raise KernelfeedError("NO_HARNESS", "Kernels are measured on Linux only.")
    if missing := [name for name in _NEEDS if find_spec(name) is None]:
        raise KernelfeedError(
            "NO_HARNESS",
            f"Measuring kernels needs {', '.join(missing)}. In Kernelfeed's folder, run "
            "`pip install '.[worker]'`.",
        )


async def _in_thread(work: Callable[[threading.Event], T]) -> T:
    """When cancelled, tell `work` to stop, and wait until it has cleaned up."""
    stop = threading.Event()
    running = asyncio.get_running_loop().run_in_executor(None, work, stop)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        stop.set()
        with suppress(Exception):
            await running
        raise
