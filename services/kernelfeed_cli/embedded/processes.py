"""Child processes that are restarted when they die, and that die with their parent."""

import asyncio
import ctypes
import os
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Self

from kernelfeed.errors import KernelfeedError
from kernelfeed_cli.views.terminal import warn

_PR_SET_PDEATHSIG = 1
_POLL, _STOP_TIMEOUT = 0.5, 12
_STEADY_AFTER, _LONGEST_PAUSE, _FAILING_AFTER = 10, 10, 3
_LOG_LIMIT = 16 << 20


@dataclass
class Process:
    name: str
    command: Sequence[str | Path]
    log_file: Path
    environment: Mapping[str, str] | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    # Further arguments of `subprocess.Popen`.
    options: Mapping[str, Any] = field(default_factory=dict)
    # An open file that the child inherits, and holds for as long as it lives.
    lock: IO[str] | None = None
    child: subprocess.Popen[bytes] | None = field(default=None, init=False)

    def spawn(self) -> None:
        """Call it on the main thread: Linux sends the death signal when the *thread* ends."""
        prctl, parent, stop_signal = ctypes.CDLL(None).prctl, os.getpid(), self.stop_signal

        def die_with_parent() -> None:
            # A shell starts background jobs with SIGINT ignored, and children would inherit that.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            prctl(_PR_SET_PDEATHSIG, int(stop_signal))
            if os.getppid() != parent:
                os._exit(1)

        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            # In a session of its own it misses Ctrl-C, so that we can stop things in order.
            self.child = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=die_with_parent,
                pass_fds=[self.lock.fileno()] if self.lock else [],
                **self.options,
            )

    @property
    def running(self) -> bool:
        return self.child is not None and self.child.poll() is None

    def send(self, number: signal.Signals) -> None:
        if self.child:
            self.child.send_signal(number)

    def log_tail(self) -> str:
        return "\n".join(self.log_file.read_text(errors="replace").splitlines()[-8:])

    def rotate_log(self) -> None:
        """By copying, since the child keeps the file open."""
        if self.log_file.exists() and self.log_file.stat().st_size > _LOG_LIMIT:
            self.log_file.with_suffix(".log.1").write_bytes(self.log_file.read_bytes())
            os.truncate(self.log_file, 0)


class Supervisor:
    def __init__(self) -> None:
        self.processes: dict[str, Process] = {}
        self._watchers: list[asyncio.Task[None]] = []
        self._quick_deaths: dict[str, int] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for watcher in self._watchers:
            watcher.cancel()
        await stop(list(self.processes.values()))
        for process in self.processes.values():
            if process.lock:
                process.lock.close()

    def start(self, process: Process) -> None:
        process.spawn()
        self.adopt(process)

    def adopt(self, process: Process) -> None:
        """Keep running what has already been started."""
        self.processes[process.name] = process
        self._watchers.append(asyncio.create_task(self._watch(process)))

    def raise_if_failing(self) -> None:
        for name, deaths in self._quick_deaths.items():
            if deaths >= _FAILING_AFTER:
                process = self.processes[name]
                raise KernelfeedError(
                    "START_FAILED",
                    f"The {name} keeps stopping. {process.log_file} ends:\n{process.log_tail()}",
                )

    async def _watch(self, process: Process) -> None:
        while True:
            started = time.monotonic()
            while process.running:
                await asyncio.sleep(_POLL)
                process.rotate_log()
            steady = time.monotonic() - started > _STEADY_AFTER
            deaths = 0 if steady else self._quick_deaths.get(process.name, 0) + 1
            self._quick_deaths[process.name] = deaths
            warn(f"The {process.name} stopped, and is being restarted. See {process.log_file}.")
            await asyncio.sleep(min(0.1 * deaths**2, _LONGEST_PAUSE))
            process.spawn()


async def stop(processes: Sequence[Process]) -> None:
    for process in processes:
        process.send(process.stop_signal)
        process.send(signal.SIGCONT)
    deadline = time.monotonic() + _STOP_TIMEOUT
    while running := [process for process in processes if process.running]:
        if time.monotonic() > deadline:
            for process in running:
                process.send(signal.SIGKILL)
        await asyncio.sleep(0.02)


def is_free(port: int, host: str = "127.0.0.1") -> bool:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    """Below the range that outgoing connections use, so none takes it during a restart."""
    while not _claim(port := 10_000 + secrets.randbelow(22_000)):
        pass
    return port


def _claim(port: int) -> bool:
    """Leaves it in TIME_WAIT. A server can bind it, but for a minute no other claim succeeds."""
    address = ("127.0.0.1", port)
    with socket.socket() as listener:
        try:
            listener.bind(address)
        except OSError:
            return False
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.listen()
        with socket.create_connection(address):
            listener.accept()[0].close()
    return True
