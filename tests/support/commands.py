"""The `kernelfeed` command, run as its users run it."""

import asyncio
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import pytest

from kernelfeed_cli.embedded.processes import Process, stop

KERNELFEED = [sys.executable, "-m", "kernelfeed_cli"]
# The way to `forking.py`, while pytest runs.
_forker = None


@dataclass(frozen=True)
class Done:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


async def kernelfeed(*arguments, expect=0, env=None):
    """Run it to its end. No outcome may be a traceback; `expect=None` allows any exit code."""
    words = [str(argument) for argument in arguments]
    # Some variables act only as Python starts.
    code, out, err = await (_forked(words) if _forker and not env else _started(words, env or {}))
    done = Done(code, out.decode(errors="replace"), err.decode(errors="replace"))
    assert "Traceback" not in done.err, done.err
    assert expect in (None, done.code), done
    return done


async def _started(arguments, env):
    child = await asyncio.create_subprocess_exec(
        *KERNELFEED, *arguments, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=os.environ | env
    )
    try:
        out, err = await child.communicate()
    finally:
        if child.returncode is None:
            child.kill()
    return child.returncode, out, err


async def _forked(arguments):
    ours, theirs = zip(*(os.pipe() for _ in range(3)), strict=True)
    request = json.dumps([arguments, dict(os.environ), str(Path.cwd())])
    socket.send_fds(_forker, [request.encode()], theirs)
    for descriptor in theirs:
        os.close(descriptor)
    out, err, status = map(_reader, ours)
    process_id = int(await status.readline())
    try:
        code, *printed = await asyncio.gather(status.read(), out.read(), err.read())
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.kill(process_id, signal.SIGKILL)
        raise
    return int(code), *printed


def _reader(pipe):
    """Not by `connect_read_pipe`, after which uvloop closes the descriptor twice."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()

    def read():
        if data := os.read(pipe, 1 << 16):
            return reader.feed_data(data)
        loop.remove_reader(pipe)
        os.close(pipe)
        reader.feed_eof()

    loop.add_reader(pipe, read)
    return reader


@pytest.fixture(scope="session", autouse=True)
def _commands_are_forked(_no_process_is_left):
    global _forker
    if sys.platform != "linux":
        yield
        return
    _forker, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    script = [sys.executable, "-P", Path(__file__).with_name("forking.py"), str(theirs.fileno())]
    pipes = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE, "pass_fds": [theirs.fileno()]}
    with Popen(script, **pipes), _forker:
        theirs.close()
        yield


@pytest.fixture
async def spawn(tmp_path):
    """Starts `kernelfeed ARGUMENTS` in the background, and stops it when the test ends."""
    started = []

    def start(*arguments, env=None):
        name = f"{'-'.join(map(str, arguments[:2])).replace('/', '_')}-{len(started)}"
        command = [*KERNELFEED, *map(str, arguments)]
        process = Process(name, command, tmp_path / f"{name}.log", os.environ | (env or {}))
        process.spawn()
        started.append(process)
        return process

    yield start
    await stop(started)
    for process in started:
        print(f"--- {process.name}\n{process.log_file.read_text()[-3000:]}")
