"""The compilers, headers and libraries that a solution finds here.

NVIDIA's libraries may come from the toolkit or from pip. They are named in the compilers'
own variables, so that our builds and a solution's `load_inline` find the same ones.
"""

import importlib.util
import os
import shutil
import site
from collections.abc import Mapping
from pathlib import Path

_HEADERS = {"cutlass": "cutlass/cutlass.h", "cudnn": "cudnn.h", "cublas": "cublas_v2.h"}
_PROGRAMS = {"nvcc": "nvcc", "cxx": "c++", "ninja": "ninja"}


def installed(modules: Mapping[str, str]) -> list[str]:
    """`modules` has, by its name, the module of each package that is Python."""
    folders = [*_includes(), *toolkit("include"), *Path("/usr/include").glob("*-linux-gnu")]
    folders.append(Path("/usr/include"))
    return [
        *(name for name, module in modules.items() if _is_importable(module)),
        *(name for name, h in _HEADERS.items() if any((f / h).exists() for f in folders)),
        *(name for name, program in _PROGRAMS.items() if shutil.which(program)),
    ]


def toolkit(folder: str) -> list[Path]:
    nvcc = shutil.which("nvcc")
    return [Path(nvcc).parents[1] / folder] if nvcc else []


def can_link(library: str) -> bool:
    folders = [Path.cwd() / "build/libraries", *toolkit("lib64"), *toolkit("lib64/stubs")]
    folders += Path("/usr/lib").glob("*-linux-gnu")
    return any((folder / f"lib{library}.so").exists() for folder in folders)


def set_environment(architecture: str) -> None:
    """Before a solution's code runs. All that is compiled goes under `build`."""
    build = Path.cwd() / "build"
    links = build / "libraries"
    links.mkdir(parents=True, exist_ok=True)
    libraries = _from_pip("nvidia/*/lib")
    # pip's packages and the driver have only versioned names, which the linker does not look for.
    for file in (*(f for folder in libraries for f in folder.glob("lib*.so.*")), *_driver()):
        link = links / f"{file.name.partition('.so.')[0]}.so"
        if not link.is_symlink():
            link.symlink_to(file)
    number = architecture.removeprefix("sm_")
    folders = {
        "CPLUS_INCLUDE_PATH": _includes(),
        "LIBRARY_PATH": [links, *toolkit("lib64/stubs")],
        "LD_RUN_PATH": [*toolkit("lib64"), *libraries],
        "CUTLASS_DIR": _cutlass()[:1],
    }
    os.environ.update({n: ":".join(map(str, paths)) for n, paths in folders.items() if paths})
    os.environ.update(
        TORCH_EXTENSIONS_DIR=str(build / "extensions"),
        TILELANG_CACHE_DIR=str(build / "tilelang"),
        CUTE_DSL_CACHE_DIR=str(build / "cute"),
        CUDA_TILE_CACHE_DIR=str(build / "cutile"),
        # Each compiler is a few processes and gigabytes, and a sandbox has limits on both.
        MAX_JOBS="2",
    )
    if number:
        os.environ["TORCH_CUDA_ARCH_LIST"] = (
            f"{number[:-1]}.{variant(architecture)[len(number) - 1 :]}"
        )


def variant(architecture: str) -> str:
    """From Hopper on, the `a` variant unlocks the instructions that only this architecture has."""
    number = int(architecture.removeprefix("sm_"))
    return f"{number}a" if number >= 90 else str(number)


def _includes() -> list[Path]:
    cutlass = (home / part for home in _cutlass()[:1] for part in ("include", "tools/util/include"))
    return [
        *cutlass,
        *_from_pip("nvidia/*/include"),
        *(f.parent for f in _from_pip("include/cudnn_frontend.h")),
    ]


def _cutlass() -> list[Path]:
    named = [Path(home)] if (home := os.environ.get("CUTLASS_DIR")) else []
    return named + _from_pip("cutlass_library/source")


def _from_pip(pattern: str) -> list[Path]:
    folders = (*site.getsitepackages(), *os.environ.get("PYTHONPATH", "").split(":"))
    return [path for folder in folders if folder for path in sorted(Path(folder).glob(pattern))]


def _driver() -> list[Path]:
    """Wherever it was loaded from, if this process has a GPU."""
    mapped = (line.rpartition(" ")[2] for line in Path("/proc/self/maps").read_text().splitlines())
    return [Path(path) for path in set(mapped) if "/libcuda.so." in path]


def _is_importable(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:
        return False
