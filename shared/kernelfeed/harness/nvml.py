"""What NVIDIA's driver says of a GPU. Nothing is ever set, and what it will not say is absent."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pynvml
from pydantic import BaseModel


class DriverFacts(BaseModel):
    """Those that stay the same from one job to the next."""

    version: str | None = None
    ecc_enabled: bool | None = None
    power_limit_watts: float | None = None
    persistence_mode: bool | None = None
    bytes_per_ns: float | None = None
    max_core_mhz: int | None = None
    # Only one process at a time may use it.
    exclusive: bool = False


def driver_facts(uuid: str) -> DriverFacts:
    with _device(uuid) as read:
        ecc = read(pynvml.nvmlDeviceGetEccMode)
        milliwatts = read(pynvml.nvmlDeviceGetEnforcedPowerLimit)
        bits = read(pynvml.nvmlDeviceGetMemoryBusWidth)
        megahertz = read(pynvml.nvmlDeviceGetMaxClockInfo, pynvml.NVML_CLOCK_MEM)
        mode = read(pynvml.nvmlDeviceGetComputeMode)
        return DriverFacts(
            version=read(lambda _: pynvml.nvmlSystemGetDriverVersion()),
            ecc_enabled=ecc[0] if ecc else None,
            power_limit_watts=milliwatts / 1000 if milliwatts else None,
            persistence_mode=read(pynvml.nvmlDeviceGetPersistenceMode),
            # The bus carries two transfers in each cycle.
            bytes_per_ns=bits / 8 * megahertz * 2 / 1000 if bits and megahertz else None,
            max_core_mhz=read(pynvml.nvmlDeviceGetMaxClockInfo, pynvml.NVML_CLOCK_SM),
            exclusive=mode == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS,
        )


def core_clock(uuid: str) -> int | None:
    """In MHz, now. NVML will not say whether it is locked, so that is told from readings."""
    with _device(uuid) as read:
        clock: int | None = read(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM)
    return clock


@contextmanager
def _device(uuid: str) -> Iterator[Callable[..., Any]]:
    handle = None

    def read(query: Callable[..., Any], *arguments: int) -> Any:
        with suppress(pynvml.NVMLError):
            return None if handle is None else query(handle, *arguments)
        return None

    with ExitStack() as stack:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            stack.callback(pynvml.nvmlShutdown)
            handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
        yield read
