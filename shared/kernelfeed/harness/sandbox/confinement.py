"""What a job's processes are held to, and starting one within that."""

import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from kernelfeed.harness.sandbox import mounts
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
        command = [sys.executable, "-Pum", "kernelfeed.harness.child", role]
        command += [self.device, str(channel)]
        if self.bubblewrap:
            home = SCRATCH
            command = self.bubblewrap.confine(command, self.limits, gpu=self.device != "cpu")
        else:
            scratch = tempfile.TemporaryDirectory(prefix="kernelfeed-", ignore_cleanup_errors=True)
            home = Path(cleanup.enter_context(scratch)).resolve()
            command = launch(command, self.limits)
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[channel],
            cwd="/" if self.bubblewrap else home,
            # Given to bubblewrap itself: its `--clearenv` leaves /proc/1/environ readable.
            env=mounts.environment(home) | dict(variables),
            start_new_session=True,
        )
