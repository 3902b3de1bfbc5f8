"""What a sandboxed process may use, and the ways in which it is lost."""

from dataclasses import dataclass

from kernelfeed.harness.child.wire import KernelError


@dataclass(frozen=True)
class Limits:
    """For one sandbox, but for `job_seconds`, which is for all of a job."""

    memory_bytes: int
    call_seconds: float
    build_seconds: float
    job_seconds: float
    processes: int = 64
    threads: int = 512
    output_bytes: int = 8 << 20
    scratch_bytes: int = 2 << 30


class StoppedError(Exception):
    """The job was cancelled."""


class ProcessLostError(KernelError):
    """The process can be asked nothing more."""


class OutOfTimeError(ProcessLostError):
    """The whole job ran out of time, which is the fault of no one process."""


def forged() -> ProcessLostError:
    return ProcessLostError("suspected_reward_hack", "It wrote to the harness's own channel.")


def exceeded(reason: str) -> ProcessLostError:
    return ProcessLostError("resource_exceeded", reason)
