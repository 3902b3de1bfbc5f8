"""What a kernel would find in the sandbox. No one else's code runs in this process."""

import re
import shutil
import subprocess
from importlib import metadata

import torch

from kernelfeed.harness.child import toolchain
from kernelfeed.harness.child.known_kernels import time_known_kernels
from kernelfeed.harness.child.tensors import use_device
from kernelfeed.harness.child.timers import Cupti
from kernelfeed.harness.child.wire import KernelError, Message

_LIBRARIES = {
    "triton": "triton",
    "tvm_ffi": "apache-tvm-ffi",
    "cute_dsl": "nvidia-cutlass-dsl",
    "cutile": "cuda-tile",
    "cudnn_frontend": "nvidia-cudnn-frontend",
    "tilelang": "tilelang",
    "helion": "helion",
}


class Probe:
    def __init__(self, device: str) -> None:
        self._wanted = device

    def describe(self, modules: dict[str, str]) -> Message:
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        device = {"auto": "cuda:0" if count else "cpu", "cuda": "cuda:0"}.get(
            self._wanted, self._wanted
        )
        if device != "cpu" and int(device.removeprefix("cuda:")) >= count:
            found = f"sees {count} GPUs" if torch.version.cuda else "is a build without CUDA"
            raise KernelError("no_device", f"torch {torch.__version__} {found}")
        facts = {
            "device": device,
            "timer": "perf_counter",
            "torch": str(torch.__version__),
            "torch_cuda": torch.version.cuda,
            "cpu_capability": torch.backends.cpu.get_cpu_capability(),
            "nvcc": _nvcc_version(),
            "installed": toolchain.installed(modules),
            "libraries": {name: v for name, dist in _LIBRARIES.items() if (v := _version(dist))},
        }
        return facts if device == "cpu" else facts | _gpu(use_device(device))

    def read_timer(self, timer: str) -> Message:
        return {"readings": time_known_kernels(use_device(self._wanted), timer)}


def _gpu(device: torch.device) -> Message:
    properties = torch.cuda.get_device_properties(device)
    gpu = {
        "name": properties.name,
        "uuid": f"GPU-{properties.uuid}",
        "architecture": f"sm_{properties.major}{properties.minor}",
        "memory_bytes": properties.total_memory,
        "l2_bytes": properties.L2_cache_size,
    }
    try:
        timer = Cupti(device)
        timer.prepare()
        timer.time(lambda: torch.ones(1024, device=device), ())
    except Exception as error:
        return {"gpu": gpu, "timer": "cuda_events", "no_cupti": f"{type(error).__name__}: {error}"}
    return {"gpu": gpu, "timer": "cupti"}


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _nvcc_version() -> str | None:
    if not shutil.which("nvcc"):
        return None
    said = subprocess.run(["nvcc", "--version"], capture_output=True, text=True).stdout
    return found[1] if (found := re.search(r"\bV(\d[\d.]*)", said)) else None
