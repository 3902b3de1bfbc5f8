"""The worker as a service: one harness on one device, serving one job at a time."""

import asyncio
import errno
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from redis.exceptions import RedisError

from kernelfeed.errors import ConflictError, UsageError
from kernelfeed.harness.harness import Harness
from kernelfeed.harness.timer_test import require_agreement
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.service import Service
from kernelfeed.reruns.messages import WorkerState
from kernelfeed.reruns.signing import public_half
from kernelfeed_worker import jobs
from kernelfeed_worker.key import read_key
from kernelfeed_worker.link import Link
from kernelfeed_worker.settings import WorkerSettings

log = logging.getLogger(__name__)

# However fast progress is reported, heartbeats are this far apart.
_SHORTEST_REST = 0.05
_PAUSE_AFTER_FAULT = 1


async def run(settings: WorkerSettings | None = None) -> None:
    settings = settings or WorkerSettings.load()
    if settings.runner_key_file is None:
        raise UsageError(
            "MISSING_SETTING",
            "KERNELFEED_RUNNER_KEY_FILE is not set. Make a key with `kernelfeed runners keygen`.",
        )
    key = read_key(settings.runner_key_file)
    settings.require_redis_url()
    harness = await Harness.open(settings.device, settings.sandbox, standby=1)
    gpu = harness.machine.gpu
    with harness, reserved(gpu.uuid if gpu else None):
        require_agreement(await harness.read_timer())
        await serve(settings, key, harness)


async def serve(settings: WorkerSettings, key: Ed25519PrivateKey, harness: Harness) -> None:
    async with Bus.open(settings) as bus:
        service = Service("worker", settings, bus)
        state = WorkerState(
            name=service.instance,
            public_key=public_half(key),
            hardware=harness.hardware,
            device=harness.device,
            sandbox=harness.sandbox,
            installed=harness.installed,
        )
        log.info("ready", extra=state.model_dump(include={"hardware", "device", "public_key"}))
        link = Link(bus, key, state, settings.reclaim_after)
        service.every(_SHORTEST_REST, link.beat_and_rest)
        service.every(_PAUSE_AFTER_FAULT, partial(jobs.work, link, harness.measure))
        try:
            await service.run()
        finally:
            with suppress(RedisError, OSError):
                await asyncio.wait_for(link.leave(), 1)


@contextmanager
def reserved(gpu_uuid: str | None) -> Iterator[None]:
    """An abstract socket's name needs no file, and is free again however its holder dies.

    A GPU's number would not do: it depends on each process's variables, and on its container.
    """
    if gpu_uuid is None:
        yield
        return
    with socket.socket(socket.AF_UNIX) as name:
        try:
            name.bind(f"\0kernelfeed-{gpu_uuid}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise ConflictError(
                "DEVICE_IN_USE",
                f"Another worker has {gpu_uuid}. Choose a GPU with --device cuda:N.",
            ) from None
        yield
