"""The first thing to run in a sandbox: `launch.py CONFINED USER THREADS FILE_BYTES COMMAND…`.

It gives up what bubblewrap cannot, then becomes the command. A `USER` of 0 stays who it is.
"""

import contextlib
import ctypes
import os
import resource
import signal
import sys

_PR_SET_PDEATHSIG, _PR_CAPBSET_DROP = 1, 24
_CAPABILITY_VERSION = 0x20080522


def _drop_privileges(user: int, libc: ctypes.CDLL) -> None:
    for capability in range(64):
        libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)
    if user:
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
    # Emptying the permitted and inheritable sets empties the ambient one too.
    if libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()):
        sys.exit("Its capabilities could not be dropped.")


def _main(confined: bool, user: int, threads: int, file_bytes: int, command: list[str]) -> None:
    libc = ctypes.CDLL(None)
    # If memory runs out between two looks of the watchdog, the kernel goes and the worker stays.
    with contextlib.suppress(OSError):
        os.write(score := os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
        os.close(score)
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: file_bytes}
    for name, wanted in (limits | ({resource.RLIMIT_NPROC: threads} if confined else {})).items():
        hard = resource.getrlimit(name)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(name, (limit, limit))
    if confined or user:
        _drop_privileges(user, libc)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    os.execv(command[0], command)


if __name__ == "__main__":
    _main(sys.argv[1] == "1", int(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), sys.argv[5:])
