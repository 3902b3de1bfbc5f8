"""What a job's processes are held to, and starting one within that."""

import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from kernelfeed.harness.sandbox import driver, mounts, seccomp
from kernelfeed.harness.sandbox.bubblewrap import SCRATCH, Bubblewrap, launch
from kernelfeed.harness.sandbox.limits import Limits


@dataclass(frozen=True)
class Confinement:
    bubblewrap: Bubblewrap | None
    limits: Limits
    device: str
    stop: threading.Event
    deadline: float

    def start(
        self, role: str, channel: int, variables: Mapping[str, str], cleanup: ExitStack
    ) -> "subprocess.Popen[bytes]":
        """The process answers on the descriptor `channel`, and prints to its `stdout`."""
        gpu = driver.grant(self.device) if self.bubblewrap and self.device != "cpu" else None
        command = [sys.executable, "-Pum", "kernelfeed.harness.child", role]
        command += [gpu.device if gpu else self.device, str(channel)]
        inherited = [channel]
        if self.bubblewrap:
            home, syscall_filter = SCRATCH, cleanup.enter_context(seccomp.opened()).fileno()
            inherited.append(syscall_filter)
            command = self.bubblewrap.confine(
                command, self.limits, gpu=gpu, syscall_filter=syscall_filter
            )
        else:
            scratch = tempfile.TemporaryDirectory(prefix="kernelfeed-", ignore_cleanup_errors=True)
            home = Path(cleanup.enter_context(scratch)).resolve()
            command = launch(command, self.limits)
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=inherited,
            cwd="/" if self.bubblewrap else home,
            # Given to bubblewrap itself: its `--clearenv` leaves /proc/1/environ readable.
            env=mounts.environment(home) | dict(variables),
            start_new_session=True,
        )
