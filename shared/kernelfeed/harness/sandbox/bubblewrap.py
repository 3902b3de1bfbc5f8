"""The command line that confines a program."""

import os
import random
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelfeed import programs
from kernelfeed.errors import KernelfeedError
from kernelfeed.harness.sandbox import driver, mounts, seccomp
from kernelfeed.harness.sandbox.limits import Limits

SCRATCH = Path("/tmp/job")
_LAUNCH = Path(__file__).resolve().with_name("launch.py")
# Ids that neither Debian nor systemd gives out. With one each, sandboxes share no limit.
_SPARE_USERS = range(60578, 61184)
_OPT_OUT = "To run kernels that you trust without a sandbox, pass `--sandbox none`."


def unavailable(cause: str) -> KernelfeedError:
    return KernelfeedError("NO_SANDBOX", f"{cause} {_OPT_OUT}")


def launch(
    command: Sequence[str], limits: Limits, *, user: int = 0, confined: bool = False
) -> list[str]:
    numbers = (int(confined), user, limits.threads, limits.scratch_bytes)
    return [sys.executable, "-I", "-S", str(_LAUNCH), *map(str, numbers), *command]


def find_program(chosen: Path | str | None) -> str:
    """On a machine that lacks it, the first call fetches it."""
    if chosen:
        if found := shutil.which(chosen):
            return found
        raise unavailable(f"KERNELFEED_BWRAP names {chosen}, which is not a program.")
    if not programs.only_conda() and (found := shutil.which("bwrap")):
        return found
    otherwise = "Install it (`apt install bubblewrap`), or set KERNELFEED_BWRAP to its path."
    try:
        return str(programs.from_conda_forge("bubblewrap", "0", otherwise) / "bwrap")
    except KernelfeedError as error:
        raise unavailable(str(error)) from None


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    version: str
    sizes_tmpfs: bool

    @classmethod
    def find(cls, chosen: Path | None) -> "Bubblewrap":
        program = find_program(chosen)
        version, usage = (
            subprocess.run([program, flag], capture_output=True, text=True).stdout
            for flag in ("--version", "--help")
        )
        if "--perms" not in usage:
            raise unavailable(f"{program} is not bubblewrap 0.5 or newer. Install a newer one.")
        try:
            seccomp.program()
        except OSError as error:
            raise unavailable(
                f"The system-call filter cannot be made ({error}). Install libseccomp "
                "(`apt install libseccomp2`)."
            ) from None
        return cls(str(Path(program).absolute()), version.split()[-1], "--size" in usage)

    def confine(
        self,
        command: Sequence[str],
        limits: Limits,
        *,
        gpu: driver.Grant | None,
        syscall_filter: int,
    ) -> list[str]:
        """`syscall_filter` is the descriptor of a `seccomp.opened()`, which bubblewrap inherits."""
        line = [self.program, "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        line += [f"--unshare-{kind}" for kind in ("net", "pid", "ipc", "uts", "cgroup-try")]
        line += ["--seccomp", str(syscall_filter)]
        # bubblewrap drops only the capabilities that it was compiled to know. With this one,
        # `launch` empties the bounding set on any kernel, and then gives it up too.
        line += ["--cap-add", "CAP_SETPCAP"]
        user = 0
        if os.geteuid() == 0:
            # A user namespace would leave it root to every file, and free of RLIMIT_NPROC. So
            # bubblewrap mounts as root, which reaches into /root too, and `launch` steps down.
            user = random.choice(_SPARE_USERS)
            line += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
        else:
            line.append("--unshare-user")
        line += ["--hostname", "sandbox", *self._file_system(limits, gpu), "--chdir", str(SCRATCH)]
        return [*line, "--", *launch(command, limits, user=user, confined=True)]

    def _file_system(self, limits: Limits, gpu: driver.Grant | None) -> list[str]:
        line = ["--proc", "/proc", "--dev", "/dev"]
        size = ["--size", str(limits.scratch_bytes)] if self.sizes_tmpfs else []
        for folder in ("/tmp", "/dev/shm"):
            line += ["--perms", "1777", *size, "--tmpfs", folder]
        line += ["--perms", "0777", "--dir", str(SCRATCH)]
        paths = mounts.readable(gpu=gpu is not None)
        # Made here, or bubblewrap would make them for their owner alone.
        for parent in sorted({parent for path in paths for parent in path.parents[:-1]}):
            line += ["--dir", str(parent)]
        for path in paths:
            line += ["--ro-bind", str(path), str(path)]
        for device in gpu.files if gpu else ():
            line += ["--dev-bind", str(device), str(device)]
        if gpu and gpu.visible:
            line += ["--setenv", "CUDA_VISIBLE_DEVICES", gpu.visible]
        return [*line, "--remount-ro", "/dev", "--remount-ro", "/"]
