"""A made-up runner, so that what is kept says nothing of the machine that made it."""

import asyncio
from contextlib import asynccontextmanager, suppress

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from kernelfeed.harness import manifests
from kernelfeed.harness.machine import Cpu, Machine
from kernelfeed.harness.measurement import CaseMeasurement, Measurement
from kernelfeed.harness.timing import summarize
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed_worker import app
from kernelfeed_worker.settings import WorkerSettings
from tests.support.reruns import WRONG

MACHINE = Machine(
    device="cpu",
    timer="wall_clock",
    torch="2.0.0",
    torch_cuda=None,
    cpu_capability="DEFAULT",
    nvcc=None,
    libraries={},
    cpu=Cpu(vendor="other", name="Example CPU", model="model 1"),
    system="Example Linux",
)


def key_of(runner):
    """Anyone can work it out, so it is no secret."""
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(digest_bytes(runner.encode())[-64:]))


class _MadeUpHarness:
    """Every kernel takes about 5 µs, but for the one that is known to be wrong."""

    hardware, device, sandbox = MACHINE.product, MACHINE.device, "bubblewrap"
    installed = ()

    async def measure(self, bundle, _):
        samples = list(range(4990, 5011))
        case = CaseMeasurement(status="passed", latency=summarize(samples), samples_ns=samples)
        if WRONG in bundle.solution.sources[0].content:
            case = CaseMeasurement(status="incorrect_numerical", reason="y differs by 2.")
        return Measurement(
            protocol=manifests.protocol(MACHINE, bundle),
            environment=manifests.environment(MACHINE),
            sandbox=self.sandbox,
            cases=[case.model_copy(update={"audited": True})] * len(bundle.workloads),
            log="Nothing ran: these figures are made up.\n",
        )


@asynccontextmanager
async def working(runner):
    task = asyncio.create_task(app.serve(WorkerSettings.load(), key_of(runner), _MadeUpHarness()))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
