"""The `kernelfeed` command, run as its users run it."""

import asyncio
import json
import os
import sys
from dataclasses import dataclass

import pytest

from kernelfeed_cli.embedded.processes import Process, stop

KERNELFEED = [sys.executable, "-m", "kernelfeed_cli"]


@dataclass(frozen=True)
class Done:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


async def kernelfeed(*arguments, expect=0, env=None):
    """Run it to its end. No outcome may be a traceback; `expect=None` allows any exit code."""
    child = await asyncio.create_subprocess_exec(
        *KERNELFEED,
        *map(str, arguments),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=os.environ | (env or {}),
    )
    try:
        out, err = await child.communicate()
    finally:
        if child.returncode is None:
            child.kill()
    done = Done(child.returncode, out.decode(errors="replace"), err.decode(errors="replace"))
    assert "Traceback" not in done.err, done.err
    assert expect in (None, done.code), done
    return done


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
