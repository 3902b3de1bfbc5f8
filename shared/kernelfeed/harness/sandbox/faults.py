"""The ways in which a sandboxed process is lost."""

from kernelfeed.harness.child.wire import KernelError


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
