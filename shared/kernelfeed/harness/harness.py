import asyncio
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self, TypeVar

from kernelfeed.errors import KernelfeedError, UsageError
from kernelfeed.harness.child.wire import KernelError
from kernelfeed.harness.measurement import EVERY_CHECK, Attempt, Checks, IsEnough, Measurement
from kernelfeed.harness.sandbox.bubblewrap import Bubblewrap
from kernelfeed.harness.sandbox.limits import Limits
from kernelfeed.harness.timer_test import Reading
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.runnable import check_runnable

if TYPE_CHECKING:
    from kernelfeed.harness.build_cache import BuildCache
    from kernelfeed.harness.job import Job
    from kernelfeed.harness.machine import Machine
    from kernelfeed.harness.sandbox.process import Sandboxed
    from kernelfeed.harness.sandbox.standby import Standby

T = TypeVar("T")
_NEEDS = ("torch", "numpy", "psutil", "pynvml", "safetensors")
_PROBE_SECONDS = 300
_TIMER_TRIES = 5


@dataclass(frozen=True)
class Harness:
    machine: "Machine"
    bubblewrap: Bubblewrap | None
    limits: Limits
    builds: "BuildCache | None" = None
    standby: "Standby | None" = None

    @classmethod
    async def open(
        cls, device: str = "auto", sandbox: str = "bubblewrap", standby: int = 0
    ) -> Self:
        """Try the sandbox and the device. Raises `KernelfeedError`, saying how to mend either.

        With `standby`, it keeps sandboxes started for that many solutions, until its `with` ends.
        """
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
        from kernelfeed.harness.sandbox.standby import Standby
        from kernelfeed.harness.settings import HarnessSettings

        settings = HarnessSettings.load(connection_file=False)
        bubblewrap = None
        if sandbox == "bubblewrap":
            bubblewrap = await asyncio.to_thread(Bubblewrap.find, settings.bwrap)
        limits, deadline = settings.limits(), time.monotonic() + _PROBE_SECONDS
        waiting = Standby(standby) if standby else None
        try:
            machine = await _in_thread(
                lambda stop: probe(Confinement(bubblewrap, limits, device, stop, deadline), waiting)
            )
        except BaseException:
            if waiting:
                waiting.close()
            raise
        return cls(machine, bubblewrap, limits, settings.build_cache(), waiting)

    @property
    def hardware(self) -> str:
        return self.machine.product

    @property
    def device(self) -> str:
        return self.machine.device

    @property
    def installed(self) -> list[str]:
        return sorted(self.machine.installed)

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
        from kernelfeed.harness.manifests import environment, protocol

        (job,), reference_output = await self._execute([(bundle, checks)], None, on_progress)
        return Measurement(
            protocol=protocol(self.machine, bundle, job.results),
            environment=environment(self.machine),
            sandbox=self.sandbox,
            cases=job.results,
            log=job.log(self.sandbox, reference_output),
            conditions=bundle.problem_format.conditions(bundle.definition),
        )

    async def alternate(
        self,
        solutions: Sequence[tuple[Bundle, Checks]],
        is_enough: IsEnough,
        on_progress: Callable[[str], None] = lambda _: None,
    ) -> list[Attempt]:
        """Solutions of one problem, each in a sandbox of its own, timed in turn."""
        jobs, reference_output = await self._execute(solutions, is_enough, on_progress)
        return [Attempt(job.results, job.samples, job.output, reference_output) for job in jobs]

    async def read_timer(self) -> list[Reading]:
        """On kernels of known length. A disagreement has to last, since load may be its cause."""

        def read(stop: threading.Event) -> list[Reading]:
            timer = self.machine.timer
            with self._sandboxes(stop, _PROBE_SECONDS) as take, take("reference") as process:
                for _ in range(_TIMER_TRIES):
                    reply, _ = process.ask("read_timer", seconds=_PROBE_SECONDS, timer=timer)
                    readings = [Reading(timer=timer, **each) for each in reply["readings"]]
                    if all(reading.agrees for reading in readings):
                        break
                return readings

        try:
            return await _in_thread(read)
        except KernelError as error:
            raise KernelfeedError("BAD_TIMER", f"The timer does not work here. {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.standby:
            self.standby.close()

    async def _execute(
        self,
        solutions: Sequence[tuple[Bundle, Checks]],
        is_enough: IsEnough | None,
        on_progress: Callable[[str], None],
    ) -> tuple[list["Job"], str]:
        from kernelfeed.harness.execution import execute
        from kernelfeed.harness.job import Job

        for bundle, _ in solutions:
            check_runnable(bundle)
        jobs = [Job(bundle, checks, self.machine, self.builds) for bundle, checks in solutions]
        loop = asyncio.get_running_loop()

        def progress(step: str) -> None:
            loop.call_soon_threadsafe(on_progress, step)

        def run(stop: threading.Event) -> str:
            with self._sandboxes(stop, self.limits.job_seconds * len(jobs)) as take:
                return execute(jobs, take, progress, is_enough)

        return jobs, await _in_thread(run)

    @contextmanager
    def _sandboxes(
        self, stop: threading.Event, seconds: float
    ) -> Iterator[Callable[[str], "Sandboxed"]]:
        """Gives a function from a role to a sandbox that nobody has used."""
        from kernelfeed.harness.sandbox.confinement import Confinement
        from kernelfeed.harness.sandbox.standby import started

        deadline = time.monotonic() + seconds
        within = Confinement(self.bubblewrap, self.limits, self.device, stop, deadline)
        try:
            yield partial(self.standby.take if self.standby else started, within=within)
        finally:
            if self.standby:
                self.standby.refill(within)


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
