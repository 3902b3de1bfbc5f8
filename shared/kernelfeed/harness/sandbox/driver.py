"""What a sandbox needs of NVIDIA's driver: its library, and the device files of one GPU."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kernelfeed.errors import KernelfeedError

_START = """
import ctypes
driver, origin = ctypes.CDLL("libcuda.so.1"), (ctypes.c_char_p * 4)()
driver.cuInit(0)
ctypes.CDLL(None).dladdr(driver.cuInit, origin)
print(origin[0].decode())
ordinal, device, address = 0, ctypes.c_int(), ctypes.create_string_buffer(32)
while not driver.cuDeviceGet(ctypes.byref(device), ordinal):
    failed = driver.cuDeviceGetPCIBusId(address, len(address), device)
    print("" if failed else address.value.decode())
    ordinal += 1
"""
_START_SECONDS = 120
_DEV = Path("/dev")
# What all GPUs share. `nvidia-caps` is MIG's, and `dxg` WSL's.
_SHARED = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-caps", "dxg")


class Started(NamedTuple):
    library_folders: list[Path]
    # By CUDA's ordinals, which need not follow the numbers of the device files.
    pci_addresses: list[str]


class Grant(NamedTuple):
    """A sandbox's GPU: its files, its name in there, and any new `CUDA_VISIBLE_DEVICES`."""

    files: list[Path]
    device: str
    visible: str | None = None


@cache
def start() -> Started:
    """Start the driver outside any sandbox.

    After a boot, the first CUDA call makes /dev/nvidia-uvm through a setuid program, which a
    sandbox could not run. The library may be anywhere that the loader's cache names: for a driver
    older than the toolkit, NVIDIA's containers take it from the toolkit's `compat` folder.
    """
    said = ""
    with suppress(subprocess.TimeoutExpired):
        command = [sys.executable, "-I", "-S", "-c", _START]
        said = subprocess.run(
            command, capture_output=True, text=True, timeout=_START_SECONDS
        ).stdout
    origin, *addresses = said.splitlines() or [""]
    library = Path(origin)
    folders = {library.parent, library.resolve().parent} if library.is_absolute() else set()
    return Started(sorted(folders), addresses)


def devices() -> list[Path]:
    """None on a machine without a GPU."""
    start()
    return [*_DEV.glob("nvidia[0-9]*"), *(_DEV / n for n in _SHARED if (_DEV / n).exists())]


@cache
def grant(device: str) -> Grant:
    """For `auto`, `cuda` or `cuda:N`. The sandbox has no file of any other GPU."""
    files, addresses = devices(), start().pci_addresses
    shared = [file for file in files if file.name in _SHARED]
    if len(files) - len(shared) < 2:
        return Grant(files, device)
    ordinal = int(device.partition(":")[2] or 0)
    if ordinal >= len(addresses):
        if device == "auto":
            return Grant([], device)
        raise _no_device(device, f"the driver sees {len(addresses)} GPUs")
    if (number := _minor_number(addresses[ordinal])) is None:
        raise _no_device(device, "NVML does not say which file in /dev is its own")
    # A MIG instance is chosen by its name alone. Any other GPU is now the first.
    named = "".join(os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[ordinal : ordinal + 1])
    visible = named if named.startswith("MIG-") else "0"
    inside = "cuda:0" if ":" in device else device
    return Grant([_DEV / f"nvidia{number}", *shared], inside, visible)


def _minor_number(pci_address: str) -> int | None:
    # Only now, since `doctor` loads this module on a machine without the worker's packages.
    import pynvml

    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            gpu = pynvml.nvmlDeviceGetHandleByPciBusId(pci_address)
            return int(pynvml.nvmlDeviceGetMinorNumber(gpu))
        finally:
            pynvml.nvmlShutdown()
    return None


def _no_device(device: str, cause: str) -> KernelfeedError:
    return KernelfeedError(
        "NO_DEVICE",
        f"There is no device {device}: {cause}. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES.",
    )
