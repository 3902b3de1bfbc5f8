"""Finding a program on this machine, or else installing it from conda-forge."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_cache_path

from kernelfeed.errors import KernelfeedError
from kernelfeed_cli.views.terminal import warn

_ATTEMPTS, _INSTALL_TIMEOUT = 3, 900
MARKER = ".installed"
_PACKAGE = ("bubblewrap", "0")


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


def from_conda_forge(package: str, version: str) -> Path:
    """The `bin` folder of the package. A conda prefix cannot be moved, so it is built in place."""
    prefix = _prefix(package, version)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_name(f"{prefix.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        cause = ""
        for _ in range(_ATTEMPTS):
            if not fetched(package, version):
                warn(f"Installing {package} {version} from conda-forge into {prefix}.")
                cause = _install(prefix, f"{package} {version}.*")
        if folder := fetched(package, version):
            return folder
    raise KernelfeedError(
        "INSTALL_FAILED",
        f"{package} could not be installed from conda-forge ({cause}). Install it yourself, or set "
        "KERNELFEED_DATABASE_URL and KERNELFEED_REDIS_URL to servers that you run.",
    )


def fetched(package: str, version: str) -> Path | None:
    """The `bin` folder of the package, if it has been installed from conda-forge."""
    prefix = _prefix(package, version)
    return prefix / "bin" if (prefix / MARKER).exists() else None


def _prefix(package: str, version: str) -> Path:
    return user_cache_path("kernelfeed") / "programs" / f"{package}-{version}"


def _install(prefix: Path, spec: str) -> str:
    """py-rattler now and then crashes at exit, so only the marker says whether it worked."""
    shutil.rmtree(prefix, ignore_errors=True)
    command = [
        sys.executable,
        "-P",
        "-m",
        f"{__package__}.conda_install",
        str(prefix),
        spec,
        MARKER,
    ]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_INSTALL_TIMEOUT)
    except subprocess.TimeoutExpired:
        return "it took too long"
    return (done.stderr.strip().splitlines() or ["no reason was given"])[-1]


def fetch_if_missing() -> None:
    if _at_hand():
        return
    try:
        from_conda_forge(*_PACKAGE)
    except KernelfeedError:
        raise KernelfeedError(
            "NO_SANDBOX", "bubblewrap is missing, and conda-forge did not supply it. Install it."
        ) from None


def use_fetched() -> None:
    if not _at_hand() and (folder := fetched(*_PACKAGE)):
        os.environ["KERNELFEED_BWRAP"] = str(folder / "bwrap")


def _at_hand() -> bool:
    installed = not only_conda() and shutil.which("bwrap")
    return bool(os.environ.get("KERNELFEED_BWRAP") or installed)
