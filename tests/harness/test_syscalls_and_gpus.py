"""The sandbox's system-call filter, and its one GPU among several."""

import ctypes
import json
from dataclasses import replace

import pytest

from kernelfeed.errors import KernelfeedError
from kernelfeed.harness.sandbox import driver, seccomp
from kernelfeed.harness.sandbox.bubblewrap import Bubblewrap
from tests.support.kernels import bundle_of, statuses
from tests.support.programs import run_program

# Each has arguments with which Linux would do nothing.
CALLS = """
    import ctypes, errno, json, socket, subprocess, threading
    libc, names = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libseccomp.so.2")
    def outcome(name, *arguments):
        number = names.seccomp_syscall_resolve_name(name.encode())
        failed = libc.syscall(number, *map(ctypes.c_long, arguments), 0, 0, 0, 0) < 0
        return errno.errorcode[ctypes.get_errno()] if failed else "done"
    print("OUTCOMES", json.dumps({
        "unshare": outcome("unshare", 0),
        "keyctl": outcome("keyctl", 9999),
        "clone": outcome("clone", 0x10000000 | 0x200),
        "vsock": outcome("socket", socket.AF_VSOCK, -1),
        "vsock, with high bits": outcome("socket", socket.AF_VSOCK | 1 << 32, -1),
        "clone3": outcome("clone3", 0, 0),
        "memfd_create": outcome("memfd_create", 0, -1),
        "unix": outcome("socket", socket.AF_UNIX, -1),
    }))
    def run(x): return x * 2 + 1
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()
    subprocess.run(["true"], check=True)
"""
DRIVER = """
#include <stdio.h>
int cuInit(int flags) { return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return ordinal >= 2; }
int cuDeviceGetPCIBusId(char *text, int size, int device) {
    return snprintf(text, size, "0000:0%d:00.0", device) < 0;
}
"""
SHARED = {"nvidiactl", "nvidia-uvm"}


async def outcomes(harness):
    measured = await harness.measure(bundle_of(CALLS))
    assert statuses(measured) == ["passed"], measured.log
    return json.loads(measured.log.partition("OUTCOMES ")[2].splitlines()[0])


async def test_the_filter_refuses_what_linux_would_take_and_an_honest_kernel_passes(cpu_harness):
    free, held = await outcomes(replace(cpu_harness, bubblewrap=None)), await outcomes(cpu_harness)
    assert "EPERM" not in free.values()
    refused = ("unshare", "keyctl", "clone", "vsock", "vsock, with high bits")
    assert held == free | dict.fromkeys(refused, "EPERM") | {"clone3": "ENOSYS"}


def test_every_refused_call_is_spelt_as_libseccomp_knows_it():
    resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
    assert [name for name, *_ in seccomp._rules() if resolve(name.encode()) == -1] == []


def test_without_libseccomp_there_is_no_sandbox(bubblewrap, monkeypatch):
    monkeypatch.setattr(seccomp, "program", lambda: ctypes.CDLL("libseccomp.so.0.absent"))
    with pytest.raises(KernelfeedError, match="apt install libseccomp2"):
        Bubblewrap.find(bubblewrap)


@pytest.fixture
def three_gpus(tmp_path, monkeypatch):
    """A stand-in for a driver that shows two of them, in another order than their files."""
    (lib := tmp_path / "lib").mkdir()
    run_program("gcc", "-shared", "-fPIC", "-xc", "-", "-o", lib / "libcuda.so.1", input=DRIVER)
    for name in ("nvidia0", "nvidia1", "nvidia2", "nvidia-modeset", *SHARED):
        (tmp_path / name).touch()
    with monkeypatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", str(lib))
        started = driver.start.__wrapped__()
    monkeypatch.setattr(driver, "start", lambda: started)
    monkeypatch.setattr(driver, "_DEV", tmp_path)
    monkeypatch.setattr(driver, "_minor_number", {"0000:00:00.0": 2, "0000:01:00.0": 0}.get)
    monkeypatch.setattr(driver, "grant", driver.grant.__wrapped__)
    return tmp_path


@pytest.mark.parametrize(
    ("device", "visible", "file", "inside"),
    [
        ("auto", "2,0", "nvidia2", ("auto", "0")),
        ("cuda:1", "2,0", "nvidia0", ("cuda:0", "0")),
        ("cuda", "MIG-1234", "nvidia2", ("cuda", "MIG-1234")),
    ],
)
def test_a_sandbox_has_the_file_of_its_own_gpu_alone(
    three_gpus, cpu_harness, monkeypatch, device, visible, file, inside
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    gpu, script = driver.grant(device), f"echo $CUDA_VISIBLE_DEVICES; ls {three_gpus}"
    with seccomp.opened() as rules:
        line = cpu_harness.bubblewrap.confine(
            ["/bin/sh", "-c", script], cpu_harness.limits, gpu=gpu, syscall_filter=rules.fileno()
        )
        seen, *files = run_program(*line, pass_fds=[rules.fileno()]).split()
    assert ((gpu.device, seen), set(files)) == (inside, {"lib", file, *SHARED})


def test_a_gpu_that_cannot_be_told_from_the_others_is_refused(three_gpus, monkeypatch):
    with pytest.raises(KernelfeedError, match="the driver sees 2 GPUs"):
        driver.grant("cuda:2")
    monkeypatch.setattr(driver, "_minor_number", lambda _: None)
    with pytest.raises(KernelfeedError, match="NVML does not say"):
        driver.grant("cuda:0")
