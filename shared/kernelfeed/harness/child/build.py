"""CUDA C++, built with nvcc. Torch's own builder would refuse to work without a CUDA torch."""

import hashlib
import importlib.util
import shlex
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import torch

from kernelfeed.harness.child.wire import KernelError, Message

# SOL-ExecBench's name for the module, which some solutions spell out.
_MODULE = "benchmark_kernel"
_HOST_SUFFIXES = (".cpp", ".cc", ".cxx", ".c")
_PARALLEL_COMPILERS = 4


def compile_device_code(folder: Path, spec: Message, architecture: str) -> None:
    _compile(folder, spec, architecture, (".cu",))


def build_and_load(folder: Path, spec: Message, architecture: str) -> object:
    objects = _compile(folder, spec, architecture, (".cu", *_HOST_SUFFIXES))
    library = folder.parent / "build" / f"{_MODULE}.so"
    linking = [*_libraries(spec), *_options(spec, "ld_flags")]
    # nvcc takes -l and -L itself. Any other flag was written for the host's compiler.
    flags = [flag if flag.startswith(("-l", "-L")) else _for_host(flag) for flag in linking]
    _run(["nvcc", "-shared", _target(architecture), *objects, *flags, "-o", str(library)], folder)
    if spec.get("binding") == "tvm-ffi":
        return _tvm_ffi().load_module(str(library))
    return load_module(_MODULE, library)


def load_module(name: str, file: Path) -> ModuleType:
    found = importlib.util.spec_from_file_location(name, file)
    assert found is not None
    assert found.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def _compile(
    folder: Path, spec: Message, architecture: str, suffixes: tuple[str, ...]
) -> list[str]:
    """Only top-level files are compiled; folders hold headers."""
    from torch.utils.cpp_extension import COMMON_NVCC_FLAGS

    if not shutil.which("nvcc"):
        raise KernelError("incomplete_evidence", "This worker has no nvcc to build CUDA with.")
    output = folder.parent / "build"
    output.mkdir(exist_ok=True)
    shared = ["-c", "-std=c++20", "-O3", "-Xcompiler=-fPIC", _target(architecture), f"-I{folder}"]
    shared += _headers(spec)
    device = COMMON_NVCC_FLAGS if spec.get("binding") != "tvm-ffi" else []
    device = [*device, *_options(spec, "cuda_cflags")]
    host = list(map(_for_host, _options(spec, "cflags")))
    sources = sorted(file for file in folder.iterdir() if file.suffix in suffixes)
    objects = [str(output / f"{file.name}.o") for file in sources]
    commands = [
        ["nvcc", *shared, *(device if file.suffix == ".cu" else host), str(file), "-o", target]
        for file, target in zip(sources, objects, strict=True)
    ]
    with ThreadPoolExecutor(_PARALLEL_COMPILERS) as pool:
        list(pool.map(lambda command: _run(command, folder), commands))
    return objects


def _target(architecture: str) -> str:
    """From Hopper on, the `a` variant unlocks the instructions that only this architecture has."""
    number = int(architecture.removeprefix("sm_"))
    variant = f"{number}a" if number >= 90 else number
    return f"-gencode=arch=compute_{variant},code=sm_{variant}"


def _for_host(flag: str) -> str:
    """nvcc would split the flag at its commas."""
    return "-Xcompiler=" + flag.replace(",", "\\,")


def _options(spec: Message, name: str) -> list[str]:
    """They were written for a shell's command line, where one may hold several words."""
    return shlex.split(" ".join(spec.get("compile_options", {}).get(name, [])))


def _headers(spec: Message) -> list[str]:
    if spec.get("binding") == "tvm-ffi":
        libinfo = _tvm_ffi(".libinfo")
        return [f"-I{libinfo.find_include_path()}", f"-I{libinfo.find_dlpack_include_path()}"]
    from torch.utils.cpp_extension import include_paths

    folders = [*include_paths(), sysconfig.get_path("include")]
    # A CPU build of torch ships the CUDA headers, but not the one that its build generates.
    lacking = [] if torch.version.cuda else ["-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"]
    defines = [f"-DTORCH_EXTENSION_NAME={_MODULE}", "-DTORCH_API_INCLUDE_EXTENSION_H", *lacking]
    return [*defines, *(f"-isystem={folder}" for folder in folders)]


def _libraries(spec: Message) -> list[str]:
    if spec.get("binding") == "tvm-ffi":
        return [f"-L{Path(_tvm_ffi('.libinfo').find_libtvm_ffi()).parent}", "-ltvm_ffi"]
    names = ["c10", "torch", "torch_cpu", "torch_python"]
    names += ["c10_cuda", "torch_cuda"] if torch.version.cuda else []
    return [f"-L{Path(torch.__file__).with_name('lib')}", *(f"-l{name}" for name in names)]


def _tvm_ffi(part: str = "") -> ModuleType:
    try:
        return importlib.import_module(f"tvm_ffi{part}")
    except ImportError:
        reason = "This worker lacks apache-tvm-ffi, which the solution's binding needs."
        raise KernelError("incomplete_evidence", reason) from None


def _run(command: list[str], folder: Path) -> None:
    # An earlier run's build is restored only for the very same sources.
    mark = folder.parent / "build" / f"{hashlib.sha256(repr(command).encode()).hexdigest()}.done"
    if mark.exists():
        return print(f"$ {shlex.join(command)}\n(cached)", flush=True)
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    said = done.stdout.decode(errors="replace").replace(f"{folder}/", "")
    print(f"$ {shlex.join(command)}\n{said}", end="", flush=True)
    if done.returncode:
        errors = (line.strip() for line in said.splitlines() if "error" in line.lower())
        raise KernelError("compile_error", f"It did not build: {next(errors, 'see the log.')}")
    mark.touch()
