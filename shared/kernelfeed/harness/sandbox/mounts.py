"""The allowlist: all of this machine that a sandbox can see."""

import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from kernelfeed.harness.sandbox import driver

PACKAGE = Path(__file__).resolve().parents[2]
# Never a whole prefix: /usr/src, /usr/local/etc and a venv's own folder are places for secrets.
_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib64", "libexec", "include")
_PACKAGE_FOLDERS = ("/site-packages", "/dist-packages")
_SYSTEM_FILES = ("/etc/ld.so.cache", "/etc/alternatives", "/etc/nvcc.profile")


@cache
def cuda_home() -> Path | None:
    """The toolkit's folder. nvcc is asked for it, since the one on PATH is often a script."""
    named = Path(os.environ.get("CUDA_HOME", "/nonexistent"), "bin/nvcc")
    nvcc = shutil.which(named) or shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        return None
    plan = subprocess.run([nvcc, "--dryrun", "-c", "x.cu"], capture_output=True, text=True).stderr
    here = (line.partition("=")[2] for line in plan.splitlines() if line.startswith("#$ _HERE_="))
    return Path(next(here, Path(nvcc).parent)).resolve().parent


def _cutlass_home() -> Path | None:
    """A checkout, where `CUTLASS_DIR` says, or where SOL-ExecBench or GPU MODE keeps it."""
    places = (os.environ.get("CUTLASS_DIR", ""), "/usr/local/cutlass", "/opt/cutlass")
    homes = (Path(place).absolute() for place in places if place)
    return next((home for home in homes if (home / "include/cutlass").is_dir()), None)


def _library_path() -> list[str]:
    """NVIDIA's container images find the driver only through this."""
    return [part for part in os.environ.get("LD_LIBRARY_PATH", "").split(":") if part[:1] == "/"]


def readable(*, gpu: bool) -> list[Path]:
    prefixes = [Path(p) for p in ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)]
    prefixes += [link.parent.parent for link in _links(Path(sys.executable))]
    paths = [prefix / folder for prefix in prefixes for folder in _PROGRAM_FOLDERS]
    paths += [Path(sys.prefix, "pyvenv.cfg"), PACKAGE]
    paths += map(
        Path, (*_SYSTEM_FILES, *_library_path(), *site.getsitepackages(), *_user_packages())
    )
    paths.append(Path("/sys" if gpu else "/sys/devices/system/cpu"))
    paths += driver.start().library_folders if gpu else ()
    if toolkit := cuda_home():
        paths += [toolkit / folder for folder in (*_PROGRAM_FOLDERS, "nvvm", "targets")]
    if cutlass := _cutlass_home():
        paths += [cutlass / "include", cutlass / "tools/util/include"]
    found = {path for path in paths if path.exists()}
    return sorted(path for path in found if found.isdisjoint(path.parents))


def _user_packages() -> list[str]:
    """Where `pip install --user` puts torch, and what is borrowed from another environment.

    Python finds these through HOME or PYTHONPATH, which a sandbox changes, or through a .pth file.
    """
    folders = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    borrowed = (p for p in sys.path if p.startswith("/") and p.endswith(_PACKAGE_FOLDERS))
    return [p for p in dict.fromkeys([*folders, *borrowed]) if p not in site.getsitepackages()]


def environment(home: Path) -> dict[str, str]:
    """Every variable that a sandbox starts with."""
    toolkit = [str(found / "bin")] if (found := cuda_home()) else []
    programs = [*toolkit, str(Path(sys.executable).parent), "/usr/local/bin", "/usr/bin", "/bin"]
    passed_on = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
    given = {name: os.environ[name] for name in passed_on if name in os.environ}
    given |= {"CUTLASS_DIR": str(cutlass)} if (cutlass := _cutlass_home()) else {}
    return given | {
        "PATH": ":".join(programs),
        "LD_LIBRARY_PATH": ":".join(_library_path()),
        "PYTHONPATH": ":".join([str(PACKAGE.parent), *_user_packages()]),
        "HOME": str(home),
        "TMPDIR": str(home),
        "TORCHINDUCTOR_CACHE_DIR": str(home / "inductor"),
        # With an older torch, tvm-ffi builds an adapter, which must not pass for a smuggled binary.
        "TVM_FFI_CACHE_DIR": str(home / "build"),
        "USER": "kernel",
        "LANG": "C.UTF-8",
    }


def _links(path: Path) -> Iterator[Path]:
    """A venv's python reaches the real one through links, each of which must be there."""
    yield path
    if path.is_symlink():
        yield from _links(Path(os.path.normpath(path.parent / path.readlink())))
