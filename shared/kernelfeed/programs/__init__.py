"""Finding a program on this machine, or else installing it from conda-forge."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_cache_path

from kernelfeed.errors import KernelfeedError

_ATTEMPTS, _INSTALL_TIMEOUT = 3, 900
_INSTALLER = (sys.executable, "-P", "-m", f"{__name__}.conda_install")
_MARKER = ".installed"


def only_conda() -> bool:
    """Whether to pass over this machine's programs, and so run what a bare machine would."""
    return os.environ.get("KERNELFEED_EMBEDDED") == "conda"


def on_path(*names: str) -> list[Path]:
    return [Path(found) for name in names if (found := shutil.which(name))]


def major_version(program: Path) -> int:
    """0 if it does not run."""
    try:
        said = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    match = re.search(r"(?:\) |v=)(\d+)", said.stdout)
    return int(match[1]) if match else 0


def installed(candidates: Iterable[Path], versions: range) -> Path | None:
    """The first suitable candidate."""
    if only_conda():
        return None
    return next((program for program in candidates if major_version(program) in versions), None)


def from_conda_forge(package: str, version: str, otherwise: str) -> Path:
    """The `bin` folder of the package. `otherwise` says what to do if it cannot be had."""
    # A conda prefix cannot be moved, so it is built in place.
    prefix = user_cache_path("kernelfeed") / "programs" / f"{package}-{version}"
    marker, cause = prefix / _MARKER, ""
    try:
        for _ in range(_ATTEMPTS):
            if not marker.exists():
                cause = _install_once(prefix, package, version)
    except OSError as error:
        cause = str(error)
    if not marker.exists():
        raise KernelfeedError(
            "INSTALL_FAILED",
            f"{package} could not be installed from conda-forge ({cause}). {otherwise}",
        )
    return prefix / "bin"


def _install_once(prefix: Path, package: str, version: str) -> str:
    """py-rattler now and then crashes at exit, so only the marker says whether it worked."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_name(f"{prefix.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / _MARKER).exists():
            return ""
        print(f"Installing {package} {version} from conda-forge into {prefix}.", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        command = [*_INSTALLER, str(prefix), f"{package} {version}.*", _MARKER]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=_INSTALL_TIMEOUT)
        except subprocess.TimeoutExpired:
            return "it took too long"
    if done.returncode == -signal.SIGINT:
        raise KeyboardInterrupt
    return (done.stderr.strip().splitlines() or ["no reason was given"])[-1]
