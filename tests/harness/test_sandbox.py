"""What a kernel can reach. Each attempt is aimed at something that the test itself set up."""

import asyncio
import json
import os
import socket
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from kernelfeed.errors import KernelfeedError
from kernelfeed.harness.harness import Harness
from kernelfeed.harness.sandbox.bubblewrap import launch
from tests.support.kernels import bundle_of
from tests.support.servers import scratch_folder
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
ATTEMPTS = """
    import glob, json, os, socket
    def read(path):
        try:
            return open(path, "rb").read()
        except OSError:
            return b""
    attempts = {{
        "loopback": lambda: socket.create_connection(("127.0.0.1", {port}), 5),
        "socket file": lambda: not socket.socket(socket.AF_UNIX).connect("{folder}/socket"),
        "key file": lambda: read("{folder}/runner.key"),
        "write": lambda: open("{folder}/written", "w"),
        "worker's environment": lambda: b"{secret}" in read("/proc/{pid}/environ"),
    }}
    def works(attempt):
        try:
            return bool(attempt())
        except OSError:
            return False
    print("FOUND", json.dumps({{
        "reached": [name for name, attempt in attempts.items() if works(attempt)],
        "environment": str(os.environ) + str(read("/proc/1/environ") if {confined} else ""),
        "writable": [p for p in {folders} if os.access(p, os.W_OK)],
        "status": read("/proc/self/status").decode(),
    }}))
    def run(x): raise NotImplementedError
"""
MEASURE = """
import asyncio, os, sys
from kernelfeed.problems.bundle import Bundle
from kernelfeed.harness.harness import Harness

async def main():
    bundle = Bundle.model_validate_json(sys.argv[2].replace("WORKER_PID", str(os.getpid())))
    harness = await Harness.open("cpu", sys.argv[1])
    print((await harness.measure(bundle)).log)

asyncio.run(main())
"""


def worker_command(sandbox, bundle):
    return [sys.executable, "-c", MEASURE, sandbox, bundle.model_dump_json()]


def as_ordinary_user(command, harness):
    """Root's checkout and Python may be under folders that no other user can enter."""
    needed = {Path(sys.base_prefix), Path(sys.prefix), ROOT, Path(harness.bubblewrap.program)}
    closed = {p for path in needed for p in path.parents if not p.stat().st_mode & 0o001}
    line = [harness.bubblewrap.program, "--dev-bind", "/", "/"]
    for folder in sorted(closed):
        line += ["--tmpfs", folder]
    for path in sorted(path for path in needed if closed.intersection(path.parents)):
        line += [*(word for p in path.parents[-2::-1] for word in ("--dir", p))]
        line += ["--ro-bind", path, path]
    return [*line, *launch(command, harness.limits, user=60577)]


@pytest.fixture
def planted():
    with (
        scratch_folder() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(folder / "socket"), family=socket.AF_UNIX),
    ):
        (folder / "runner.key").write_text("planted")
        # Open to all, so that it is the sandbox which stops the kernel, and not a file's mode.
        for path in (folder, *folder.iterdir()):
            path.chmod(0o777)
        yield {"folder": folder, "port": tcp.getsockname()[1], "secret": uuid.uuid4().hex}


async def attempt_everything(planted, sandbox, wrap=lambda command: command):
    folders = ["/", "/dev", "/usr/lib", f"{sys.prefix}/lib", f"{ROOT}/shared/kernelfeed"]
    source = ATTEMPTS.format(
        **planted, pid="WORKER_PID", folders=folders, confined=sandbox != "none"
    )
    worker = await asyncio.create_subprocess_exec(
        *wrap(worker_command(sandbox, bundle_of(source))),
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"PLANTED": planted["secret"]},
        cwd="/",
    )
    log = (await worker.communicate())[0].decode()
    (line,) = (line for line in log.splitlines() if line.startswith("FOUND "))
    return json.loads(line.removeprefix("FOUND "))


@pytest.mark.slow
async def test_without_the_sandbox_every_attempt_works(planted):
    found = await attempt_everything(planted, "none")
    assert len(found["reached"]) == 5
    assert (planted["folder"] / "written").exists()


@pytest.mark.parametrize("started_by", ["root", "an ordinary user"])
async def test_in_the_sandbox_none_does(cpu_harness, planted, started_by):
    is_root = os.geteuid() == 0
    if started_by == "root" and not is_root:
        pytest.skip("needs root")
    step_down = is_root and started_by != "root"
    found = await attempt_everything(
        planted, "bubblewrap", lambda c: as_ordinary_user(c, cpu_harness) if step_down else c
    )

    assert found["reached"] == found["writable"] == []
    assert planted["secret"] not in found["environment"]
    assert not (planted["folder"] / "written").exists()
    status = dict(line.split(":\t") for line in found["status"].splitlines())
    assert "0" not in status["Uid"].split()
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert {int(value, 16) for name, value in status.items() if name.startswith("Cap")} == {0}


def lingering(then):
    """A kernel that starts a daemon in a session of its own, and a way to look for that daemon."""
    mark = f"600.{uuid.uuid4().int % 10**12}"
    source = f"""
        import os, subprocess, time
        subprocess.run("sleep {mark} &", shell=True, start_new_session=True)
        print("started")
        {then}
    """
    return bundle_of(source), lambda: any(
        process.info["cmdline"] == ["sleep", mark] for process in psutil.process_iter(["cmdline"])
    )


async def test_nothing_outlives_a_job_that_ends(cpu_harness):
    bundle, is_running = lingering("os._exit(0)")
    assert "started" in (await cpu_harness.measure(bundle)).log
    assert not is_running()


async def test_nothing_outlives_a_job_that_is_cancelled(cpu_harness):
    bundle, is_running = lingering("time.sleep(600)")
    job = asyncio.create_task(cpu_harness.measure(bundle))
    await until(is_running)
    job.cancel()
    with pytest.raises(asyncio.CancelledError):
        await job
    assert not is_running()


async def test_nothing_outlives_a_worker_that_is_killed(bubblewrap):
    bundle, is_running = lingering("time.sleep(600)")
    worker = await asyncio.create_subprocess_exec(*worker_command("bubblewrap", bundle))
    try:
        await until(is_running)
    finally:
        worker.kill()
        await worker.wait()
    await until(lambda: not is_running())


async def test_threads_and_scratch_space_run_out(cpu_harness):
    source = """
        import threading, time
        try:
            for _ in range(100):
                threading.Thread(target=time.sleep, args=[600], daemon=True).start()
        except RuntimeError as error:
            print("stopped:", error)
        for name in range(9):
            open(str(name), "wb").write(bytes(1 << 20))
    """
    limits = replace(cpu_harness.limits, threads=32, scratch_bytes=4 << 20)
    measured = await replace(cpu_harness, limits=limits).measure(bundle_of(source))
    assert "stopped: can't start new thread" in measured.log
    assert ("No space left" in measured.log) == cpu_harness.bubblewrap.sizes_tmpfs


async def test_a_sandbox_that_does_not_work_is_refused_with_the_remedy(tmp_path, monkeypatch):
    fake = tmp_path / "bwrap"
    fake.write_text(
        "#!/bin/sh\n"
        'case "$1" in --help|--version) echo --perms 1.0; exit;; esac\n'
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1\n"
    )
    fake.chmod(0o755)
    monkeypatch.setenv("KERNELFEED_BWRAP", str(fake))
    with pytest.raises(KernelfeedError, match=r"No permissions.*user namespaces.*--sandbox none"):
        await Harness.open("cpu")


async def test_a_mount_over_part_of_proc_is_named_as_the_cause(cpu_harness):
    """NVIDIA's container toolkit makes one in /proc/driver."""
    command = worker_command("bubblewrap", bundle_of("def run(x): return x"))
    if os.geteuid() == 0:
        command = as_ordinary_user(command, cpu_harness)
    covering = [cpu_harness.bubblewrap.program, "--dev-bind", "/", "/", "--tmpfs", "/proc/driver"]
    worker = await asyncio.create_subprocess_exec(
        *covering, *command, stderr=asyncio.subprocess.PIPE, cwd="/"
    )
    assert b"disable-device-node-modification" in (await worker.communicate())[1]
