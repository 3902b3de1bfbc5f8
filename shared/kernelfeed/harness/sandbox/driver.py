"""What a sandbox needs of NVIDIA's driver: its device files, and its library."""

import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_START = """
import ctypes
driver, origin = ctypes.CDLL("libcuda.so.1"), (ctypes.c_char_p * 4)()
driver.cuInit(0)
ctypes.CDLL(None).dladdr(driver.cuInit, origin)
print(origin[0].decode())
"""
_START_SECONDS = 120


@cache
def start() -> list[Path]:
    """Start the driver outside any sandbox, and give the folders that hold its library.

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
    library = Path(said.strip())
    return sorted({library.parent, library.resolve().parent}) if library.is_absolute() else []


def devices() -> list[Path]:
    """None on a machine without a GPU. `dxg` is WSL's."""
    start()
    return sorted([*Path("/dev").glob("nvidia*"), *Path("/dev").glob("dxg")])
