"""Asking a sandboxed process things, within its limits.

It blocks, so that nothing stands between a reply and the clock. A job has a thread of its own.
"""

import json
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from kernelfeed.harness.child.wire import HEADER, KernelError, Message, head
from kernelfeed.harness.sandbox.confinement import Confinement
from kernelfeed.harness.sandbox.limits import (
    Limits,
    OutOfTimeError,
    ProcessLostError,
    StoppedError,
    exceeded,
    forged,
)
from kernelfeed.harness.sandbox.process_tree import ProcessTree
from kernelfeed.text import printable

_KEPT_AT_EACH_END = 32 << 10

_LOOK_EVERY = 0.1
# A longer gap between two looks means that the worker was frozen, which is not the kernel's fault.
_LONGEST_GAP = 5
_MAX_MESSAGE_BYTES = 1 << 20
_CHUNK = 1 << 20


class Output:
    def __init__(self) -> None:
        self.size = 0
        self._start, self._end = b"", b""

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = _KEPT_AT_EACH_END - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[room:])[-_KEPT_AT_EACH_END:]

    def __str__(self) -> str:
        lost = self.size - len(self._start) - len(self._end)
        gap = f"\n[{lost:,} bytes left out]\n".encode() if lost else b""
        text = (self._start + gap + self._end).decode(errors="replace").expandtabs()
        return "\n".join(map(printable, text.splitlines()))


class Sandboxed:
    def __init__(self, role: str, within: Confinement, variables: Mapping[str, str]) -> None:
        self.output = Output()
        self.role, self._within, self._variables = role, within, variables
        self._resources: ExitStack | None = None
        self._asked, self._looked = 0, 0.0

    def __enter__(self) -> Self:
        return self if self._resources else self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> Self:
        within = self._within
        with ExitStack() as stack:
            self._channel, theirs = map(stack.enter_context, socket.socketpair())
            self._channel.setblocking(False)
            self._process = within.start(self.role, theirs.fileno(), self._variables, stack)
            theirs.close()
            self._tree = ProcessTree(self._process, in_namespace=within.bubblewrap is not None)
            assert self._process.stdout is not None
            self._printed = stack.enter_context(self._process.stdout).fileno()
            os.set_blocking(self._printed, False)
            self._resources = stack.pop_all()
        return self

    def close(self) -> None:
        resources, self._resources = self._resources, None
        if resources:
            with resources:
                self._tree.kill()
                self._read_output()

    def can_serve(self, within: Confinement) -> bool:
        same = replace(self._within, stop=within.stop, deadline=within.deadline) == within
        return same and self._process.poll() is None

    def held_to(self, within: Confinement) -> Self:
        """For one that was started before its job was known."""
        self._within = within
        return self

    def ask(
        self,
        step: str,
        payload: bytes = b"",
        *,
        seconds: float = 0,
        expect: int = 0,
        **arguments: object,
    ) -> tuple[Message, bytes]:
        """A reply, and at most `expect` bytes of tensors. Raises `KernelError` for a fault."""
        self._asked += 1
        self._seconds = seconds or self._within.limits.call_seconds
        self._waited, self._counted_until = 0.0, time.monotonic()
        self._send(head({"id": self._asked, "step": step, **arguments}, len(payload)))
        self._send(payload)
        text_size, payload_size = HEADER.unpack(self._receive(HEADER.size))
        if text_size > _MAX_MESSAGE_BYTES or payload_size > expect:
            raise forged()
        try:
            reply = json.loads(self._receive(text_size))
        except (ValueError, RecursionError):
            raise forged() from None
        if not isinstance(reply, dict) or reply.pop("id", None) != self._asked:
            raise forged()
        tensors = self._receive(payload_size)
        if reply.get("fatal"):
            raise ProcessLostError("runtime_error", str(reply.get("reason")))
        if "fault" in reply:
            raise KernelError(str(reply["fault"]), str(reply.get("reason")))
        return reply, tensors

    @property
    def limits(self) -> Limits:
        return self._within.limits

    def cpu_seconds(self) -> dict[int, float]:
        return self._tree.cpu_seconds()

    def look(self) -> None:
        """Hold it to its limits. Asking does so too, but only while an answer is overdue."""
        limits, now = self._within.limits, time.monotonic()
        if now > self._within.deadline:
            raise OutOfTimeError("timeout", f"The job took more than {limits.job_seconds:g} s.")
        if now - self._looked < _LOOK_EVERY:
            return
        self._looked, usage = now, self._tree.usage()
        if usage.processes > limits.processes:
            raise exceeded(f"It started more than {limits.processes} processes.")
        # Resident memory, since CUDA reserves more address space than any RLIMIT_AS allows.
        if usage.resident_bytes > limits.memory_bytes:
            raise exceeded(f"It used more than {limits.memory_bytes >> 20:,} MiB of memory.")

    def _send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            self._wait_for(select.POLLOUT)
            try:
                rest = rest[self._channel.send(rest[:_CHUNK]) :]
            except ConnectionError:
                raise self._ended() from None

    def _receive(self, size: int) -> bytes:
        parts = []
        while size:
            self._wait_for(select.POLLIN)
            try:
                part = self._channel.recv(min(size, _CHUNK))
            except ConnectionError:
                part = b""
            if not part:
                raise self._ended()
            parts.append(part)
            size -= len(part)
        return b"".join(parts)

    def _wait_for(self, event: int) -> None:
        poll = select.poll()
        poll.register(self._channel, event)
        poll.register(self._printed, select.POLLIN)
        while self._count_wait() < self._seconds:
            if self._within.stop.is_set():
                raise StoppedError
            ready = dict(poll.poll(_LOOK_EVERY * 1000))
            if self._printed in ready and not self._read_output():
                poll.unregister(self._printed)
            if self.output.size > (limit := self._within.limits.output_bytes):
                raise exceeded(f"It printed more than {limit >> 20} MiB.")
            if self._channel.fileno() in ready:
                return
            if self._process.poll() is not None:
                raise self._ended()
            self.look()
        raise ProcessLostError("timeout", f"It gave no answer in {self._seconds:g} s.")

    def _count_wait(self) -> float:
        before, self._counted_until = self._counted_until, time.monotonic()
        self._waited += min(self._counted_until - before, _LONGEST_GAP)
        return self._waited

    def _read_output(self) -> bool:
        """False once no more can come."""
        try:
            data = os.read(self._printed, _CHUNK)
        except BlockingIOError:
            return True
        self.output.add(data)
        return bool(data)

    def _ended(self) -> KernelError:
        try:
            code = self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            return ProcessLostError("runtime_error", "It closed its channel to the harness.")
        # bubblewrap reports a signal as a shell does.
        number = code - 128 if self._within.bubblewrap and code > 128 else -code
        if number in tuple(signal.Signals):
            return ProcessLostError(
                "runtime_error", f"It was ended by {signal.Signals(number).name}."
            )
        return ProcessLostError("runtime_error", f"It exited early, with the code {code}.")
