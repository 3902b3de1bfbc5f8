"""A process and all that it started."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

_DYING_SECONDS = 30


class Usage(NamedTuple):
    processes: int
    resident_bytes: int


class ProcessTree:
    def __init__(self, leader: "subprocess.Popen[bytes]", *, in_namespace: bool) -> None:
        self._leader, self._in_namespace = leader, in_namespace
        self._last_seen: list[psutil.Process] = []

    def usage(self) -> Usage:
        sizes = []
        for member in filter(_is_alive, self._members()):
            with suppress(psutil.Error):
                sizes.append(member.memory_info().rss)
        return Usage(len(sizes), sum(sizes))

    def cpu_seconds(self) -> dict[int, float]:
        used = {}
        for member in self._members():
            with suppress(psutil.Error):
                used[member.pid] = sum(member.cpu_times()[:2])
        return used

    def kill(self) -> None:
        """Returns once they are gone, so that the next job has the device to itself."""
        members = self._members()
        if self._leader.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._leader.pid, signal.SIGKILL)
        for member in members:
            with suppress(psutil.Error):
                member.kill()
        self._leader.wait()
        give_up = time.monotonic() + _DYING_SECONDS
        while any(map(_is_alive, members)) and time.monotonic() < give_up:
            time.sleep(0.005)

    def _members(self) -> list[psutil.Process]:
        if not self._in_namespace:
            # An orphan has no ancestor here, but it keeps the session unless it asks for another.
            return [p for p in psutil.process_iter() if _session(p.pid) == self._leader.pid]
        # Once bubblewrap has gone, what was last seen still holds the namespace's first process,
        # which is the last of them to die.
        if self._leader.returncode is None:
            with suppress(psutil.NoSuchProcess):
                found = psutil.Process(self._leader.pid).children(recursive=True)
                self._last_seen = found or self._last_seen
        return self._last_seen


def _session(pid: int) -> int | None:
    with suppress(OSError):
        return os.getsid(pid)
    return None


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
