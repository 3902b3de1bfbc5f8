"""Builds that are kept, and sandboxes that are started ahead."""

import os
from dataclasses import replace

import psutil
import pytest

from kernelfeed.harness.build_cache import BuildCache
from kernelfeed.harness.harness import Harness
from kernelfeed.harness.measurement import Checks
from tests.support.kernels import bundle_of, statuses
from tests.support.waiting import until

UNTIMED = Checks(timed=False, audit=False)
BUILDS_ONCE = """
from pathlib import Path

built = Path.home() / "build" / "kernel.o"
print("found", built.exists() and built.stat().st_mtime_ns, Path.home().joinpath("other").exists())
if not built.exists():
    built.parent.mkdir(exist_ok=True)
    built.write_text("machine code")
    Path.home().joinpath("other").touch()
    print("built", built.stat().st_mtime_ns)

def run(x):
    return x * 2 + 1
"""


async def test_a_build_serves_the_same_code_again_and_no_other(cpu_harness, tmp_path):
    harness = replace(cpu_harness, builds=BuildCache(tmp_path / "builds", 1 << 20))

    async def log_of(source):
        return (await harness.measure(bundle_of(source), checks=UNTIMED)).log

    built_at = (await log_of(BUILDS_ONCE)).rpartition("built ")[2].strip()
    assert f"found {built_at} False" in await log_of(BUILDS_ONCE)
    assert "found False False" in await log_of(f"{BUILDS_ONCE}# another sender's")
    assert (tmp_path / "builds").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("room", [1 << 20, 100])
def test_a_build_past_the_limit_is_not_kept(tmp_path, monkeypatch, room):
    from kernelfeed.harness.child.build_archive import BuildArchive

    monkeypatch.chdir(tmp_path)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/kernel.o").write_bytes(bytes(1000))
    assert bool(BuildArchive().pack(room)) == (room > 1000)


def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    cache = BuildCache(tmp_path, 25)
    for age, key in enumerate("ab"):
        cache.put(key, b"0123456789")
        os.utime(tmp_path / f"{key}.tar", (age, age))
    assert cache.get("a")
    cache.put("c", b"0123456789")
    cache.put("d", b"too large" * 3)
    assert [bool(cache.get(key)) for key in "abcd"] == [True, False, True, False]
    BuildCache(tmp_path / "a.tar" / "unwritable", 25).put("e", b"is only not kept")


def sandboxes():
    """Each one's Python, by its role."""
    lines = ((p, p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"]))
    ours = set(psutil.Process().children(recursive=True))
    return {line[3]: p for p, line in lines if p in ours and line[1:2] == ["-Pum"]}


async def test_a_sandbox_waits_for_its_job_serves_one_and_is_replaced(bubblewrap):
    async def waiting(but=None):
        await until(lambda: len(now := sandboxes()) == 2 and now["solution"] != but)
        return sandboxes()["solution"]

    source = (
        "import psutil\nprint('since', psutil.Process().create_time())\nrun = lambda x: x * 2 + 1"
    )
    with await Harness.open("cpu", standby=1) as harness:
        first = await waiting()
        since = first.create_time()
        assert f"since {since}" in (await harness.measure(bundle_of(source), checks=UNTIMED)).log
        assert not first.is_running()
        (second := await waiting(but=first)).kill()
        await until(lambda: not second.is_running())
        assert statuses(await harness.measure(bundle_of(source), checks=UNTIMED)) == ["passed"]
        await waiting(but=second)
    assert sandboxes() == {}
