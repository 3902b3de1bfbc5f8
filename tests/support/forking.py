"""A script that loads the libraries once, and forks a `kernelfeed` command for each request.

Loading them is most of a short command. Kernelfeed's own modules are loaded anew in each fork.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys

_LIBRARIES = (
    "asyncpg",
    "cryptography.hazmat.primitives.asymmetric.ed25519",
    "cryptography.hazmat.primitives.serialization",
    "httpcore",
    "httpx",
    "opentelemetry.trace",
    "pydantic_settings",
    "redis.asyncio",
    "rich.progress",
    "typer",
)
_LONGEST_REQUEST = 1 << 20


def _fork_for_each_request(requests):
    """Returns only in a fork that is to be a command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, descriptors, _, _ = socket.recv_fds(requests, _LONGEST_REQUEST, 3)
        if not request:
            sys.exit()
        if os.fork() == 0:
            out, err, status = descriptors
            os.dup2(out, sys.stdout.fileno())
            os.dup2(err, sys.stderr.fileno())
            _fork_and_report(status)
            for descriptor in descriptors:
                os.close(descriptor)
            return json.loads(request)
        for descriptor in descriptors:
            os.close(descriptor)


def _fork_and_report(status):
    """The parent writes two lines: the fork's id, and its exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if command := os.fork():
        try:
            os.write(status, b"%d\n" % command)
            os.write(status, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
        finally:
            os._exit(0)


def _main():
    for library in _LIBRARIES:
        importlib.import_module(library)
    gc.freeze()
    with socket.socket(fileno=int(sys.argv[1])) as requests:
        sys.argv[1:], variables, folder = _fork_for_each_request(requests)
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    runpy.run_module("kernelfeed_cli", run_name="__main__")


if __name__ == "__main__":
    _main()
