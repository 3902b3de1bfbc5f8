"""The system-call filter: the parts of Linux that no kernel needs, and that exploits go through.

Docker's default profile refuses each of these calls too, and CUDA runs under that. It does need
some that other sandboxes refuse, such as `memfd_create`.
"""

import ctypes
import errno
import os
import socket
from collections.abc import Iterator
from functools import cache
from typing import BinaryIO

_REFUSED = """
    unshare setns mount umount2 pivot_root chroot
    fsopen fsconfig fsmount fspick open_tree move_mount mount_setattr open_by_handle_at
    bpf perf_event_open userfaultfd io_uring_setup io_uring_enter io_uring_register
    add_key request_key keyctl fanotify_init kcmp pidfd_getfd process_madvise
    init_module finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff
    acct quotactl quotactl_fd syslog lookup_dcookie uselib iopl ioperm settimeofday clock_settime
"""
# A network namespace does not hold every other family: vsock reaches a virtual machine's host.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, 16)  # The last is netlink.
_CLONE_NEWUSER = 0x10000000

# From seccomp.h.
_ALLOW, _ERRNO, _ACT_BADARCH = 0x7FFF0000, 0x00050000, 2
_EQUAL, _GREATER, _MASKED_EQUAL = 4, 6, 7


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    )


def _rules() -> Iterator[tuple[str, int, _Comparison | None]]:
    for name in _REFUSED.split():
        yield name, errno.EPERM, None
    yield "clone", errno.EPERM, _Comparison(0, _MASKED_EQUAL, _CLONE_NEWUSER, _CLONE_NEWUSER)
    # A filter cannot read its flags. At this error, libc falls back to `clone`.
    yield "clone3", errno.ENOSYS, None
    for name in ("socket", "socketpair"):
        yield name, errno.EPERM, _Comparison(0, _GREATER, max(_FAMILIES))
        for family in sorted(set(range(max(_FAMILIES))).difference(_FAMILIES)):
            yield name, errno.EPERM, _Comparison(0, _EQUAL, family)


@cache
def program() -> bytes:
    """Compiled by libseccomp, for this architecture alone. Raises `OSError` without it."""
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))
    try:
        _check(library.seccomp_attr_set(context, _ACT_BADARCH, _ERRNO | errno.ENOSYS))
        for name, error, comparison in _rules():
            # One that this architecture or this release of the library lacks has no number.
            if (number := library.seccomp_syscall_resolve_name(name.encode())) >= 0:
                compared = (1, ctypes.byref(comparison)) if comparison else (0, None)
                _check(library.seccomp_rule_add_array(context, _ERRNO | error, number, *compared))
        with _in_memory() as file:
            _check(library.seccomp_export_bpf(context, file.fileno()))
            file.seek(0)
            return file.read()
    finally:
        library.seccomp_release(context)


def opened() -> BinaryIO:
    """For one bubblewrap, which reads it to its end."""
    file = _in_memory()
    file.write(program())
    file.seek(0)
    return file


def _in_memory() -> BinaryIO:
    return os.fdopen(os.memfd_create("seccomp"), "w+b", buffering=0)


def _check(result: int) -> None:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
