"""C++ and CUDA, built as torch's own builder would. That refuses to work without a CUDA torch."""

import hashlib
import importlib.util
import shlex
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Self

import torch

from kernelfeed.harness.child import blame, toolchain
from kernelfeed.harness.child.wire import Message

# SOL-ExecBench's name for the module, which some solutions spell out.
_MODULE = "benchmark_kernel"
_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
_PARALLEL_COMPILERS = 2
_STANDARD, _OLDER_STANDARD = "-std=c++20", "-std=c++17"
_TARGET_FLAGS = ("-gencode", "-arch", "--generate-code", "--gpu-architecture")


@dataclass(frozen=True)
class Extension:
    name: str
    sources: Sequence[Path]
    cflags: Sequence[str] = ()
    cuda_cflags: Sequence[str] = ()
    ld_flags: Sequence[str] = ()
    includes: Sequence[Path] = ()
    binding: str | None = None

    @classmethod
    def of(cls, folder: Path, spec: Message) -> Self:
        """Only top-level files are compiled, as at SOL-ExecBench. FlashInfer-Bench takes all."""
        binding = spec.get("binding")
        files = folder.rglob("*") if binding == "tvm-ffi" else folder.iterdir()
        sources = sorted(file for file in files if file.suffix in _SUFFIXES)
        options = spec.get("compile_options", {})
        return cls(_MODULE, sources, includes=[folder], binding=binding, **options)


def build_and_load(folder: Path, spec: Message, architecture: str) -> object:
    library = build(Extension.of(folder, spec), folder.parent / "build", architecture)
    if spec.get("binding") == "tvm-ffi":
        return importlib.import_module("tvm_ffi").load_module(str(library))
    return load_module(_MODULE, library)


def load_module(name: str, file: Path, namespace: Message | None = None) -> ModuleType:
    """`namespace` has the names that it starts with."""
    found = importlib.util.spec_from_file_location(name, file)
    assert found is not None
    assert found.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    vars(module).update(namespace or {})
    found.loader.exec_module(module)
    return module


def build(extension: Extension, output: Path, architecture: str, *, runs: bool = True) -> Path:
    """One that never `runs` is not optimised for the host, which halves the time."""
    try:
        return _build(extension, output, architecture, runs)
    except _BuildError as error:
        said = error.said
    flags = (*extension.cflags, *extension.cuda_cflags)
    if blame.is_in_torchs_headers(said) and any(_OLDER_STANDARD in flag for flag in flags):
        print(f"The headers of torch {torch.__version__} need C++20. Trying that.", flush=True)
        cflags, cuda_cflags = map(in_new_standard, (extension.cflags, extension.cuda_cflags))
        newer = replace(extension, cflags=cflags, cuda_cflags=cuda_cflags)
        return build(newer, output, architecture, runs=runs)
    raise blame.of_build(said)


def in_new_standard(flags: Sequence[str]) -> list[str]:
    return [flag.replace(_OLDER_STANDARD, _STANDARD) for flag in flags]


class _BuildError(Exception):
    def __init__(self, said: str) -> None:
        self.said = said


def _build(extension: Extension, output: Path, architecture: str, runs: bool) -> Path:
    output.mkdir(parents=True, exist_ok=True)
    folder, library = extension.sources[0].parent, output / f"{extension.name}.so"
    shared = ["-c", "-O3" if runs else "-O0", *_headers(extension)]
    host = ["c++", *shared, "-fPIC", _STANDARD, *_words(extension.cflags)]
    host += [f"-isystem{include}" for include in toolchain.toolkit("include")]
    host += [f"-isystem{include}" for include in toolchain.toolkit("include/cccl")]
    objects = [str(output / f"{n}-{file.name}.o") for n, file in enumerate(extension.sources)]
    commands = [
        [*(_nvcc(extension, shared, architecture) if f.suffix == ".cu" else host), str(f), "-o", o]
        for f, o in zip(extension.sources, objects, strict=True)
    ]
    with ThreadPoolExecutor(_PARALLEL_COMPILERS) as pool:
        list(pool.map(lambda command: _run(command, folder), commands))
    _run(["c++", "-shared", *objects, *_libraries(extension), "-o", str(library)], folder)
    return library


def _nvcc(extension: Extension, shared: list[str], architecture: str) -> list[str]:
    from torch.utils.cpp_extension import COMMON_NVCC_FLAGS

    own, variant = _words(extension.cuda_cflags), toolchain.variant(architecture)
    flags = ["nvcc", *shared, "-Xcompiler=-fPIC"]
    flags += COMMON_NVCC_FLAGS if extension.binding != "tvm-ffi" else []
    # nvcc takes each of these once, so the solution's own stands.
    if not any(flag.startswith(("-std", "--std")) for flag in own):
        flags.append(_STANDARD)
    if not any(flag.startswith(_TARGET_FLAGS) for flag in own):
        flags.append(f"-gencode=arch=compute_{variant},code=sm_{variant}")
    if any(flag.startswith("-O") for flag in own):
        flags = [flag for flag in flags if not flag.startswith("-O")]
    return flags + own


def _words(flags: Sequence[str]) -> list[str]:
    """They were written for a shell's command line, where one may hold several words."""
    return shlex.split(" ".join(flags))


def _headers(extension: Extension) -> list[str]:
    own = [f"-I{folder}" for folder in extension.includes]
    if extension.binding == "tvm-ffi":
        libinfo = importlib.import_module("tvm_ffi.libinfo")
        return [*own, f"-I{libinfo.find_include_path()}", f"-I{libinfo.find_dlpack_include_path()}"]
    from torch.utils.cpp_extension import include_paths

    folders = [*include_paths(), sysconfig.get_path("include")]
    defines = [f"-DTORCH_EXTENSION_NAME={extension.name}", "-DTORCH_API_INCLUDE_EXTENSION_H"]
    # A CPU build of torch ships the CUDA headers, but not the one that its build generates.
    defines += [] if torch.version.cuda else ["-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"]
    return [*own, *defines, *(word for folder in folders for word in ("-isystem", folder))]


def _libraries(extension: Extension) -> list[str]:
    if extension.binding == "tvm-ffi":
        home = Path(importlib.import_module("tvm_ffi.libinfo").find_libtvm_ffi()).parent
        # FlashInfer-Bench links the last two for every solution.
        names = ["tvm_ffi", *filter(toolchain.can_link, ("cuda", "cublas"))]
    else:
        home = Path(torch.__file__).with_name("lib")
        names = ["c10", "torch", "torch_cpu", "torch_python"]
        names += ["c10_cuda", "torch_cuda"] if torch.version.cuda else []
    names += filter(toolchain.can_link, ["cudart"])
    own = _words(extension.ld_flags)
    # Only the driver has it, so without a GPU there may be nothing to link with.
    own = own if toolchain.can_link("cuda") else [flag for flag in own if flag != "-lcuda"]
    folders = (home, *toolchain.toolkit("lib64"))
    return [*(f"-L{folder}" for folder in folders), *own, *(f"-l{name}" for name in names)]


def _run(command: list[str], folder: Path) -> None:
    # An earlier run's build is restored only for the very same sources.
    name = hashlib.sha256(repr(command).encode()).hexdigest()
    mark = Path(command[-1]).with_name(f"{name}.done")
    if mark.exists():
        return print(f"$ {shlex.join(command)}\n(cached)", flush=True)
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    said = done.stdout.decode(errors="replace").replace(f"{folder}/", "")
    print(f"$ {shlex.join(command)}\n{said}", end="", flush=True)
    if done.returncode:
        raise _BuildError(said)
    mark.touch()
