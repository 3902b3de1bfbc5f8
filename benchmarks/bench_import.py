"""`kernelfeed import CATALOG --wait` as a whole command, and with a file ten times as large."""

import asyncio
import contextlib
import io
import statistics
from pathlib import Path

import orjson
import psutil
import zstandard

from benchmarks.installation import installation, reference_data, spread
from kernelfeed.manifests.digests import digest
from tests.support.commands import kernelfeed
from tests.support.servers import scratch_folder

RUNS, ROUNDS, COPIES = 7857, 3, 10
_WITH_DIGESTS = ("operations", "workloads", "implementations", "benchmark_runs")


def save_copies(catalog, file):
    """Each copy has its own operations, and so its own workloads, groups and runs."""
    with catalog.open("rb") as source, zstandard.open(file, "wb") as copies:
        for copy in range(COPIES):
            source.seek(0)
            renamed = {}
            reader = zstandard.ZstdDecompressor().stream_reader(source, closefd=False)
            for line in io.BufferedReader(reader):
                entry = orjson.loads(line)
                _make_distinct(entry["table"], entry["row"], copy, renamed)
                copies.write(orjson.dumps(entry) + b"\n")


def _make_distinct(table, row, copy, renamed):
    for name, value in row.items():
        if value and (name == "id" or name.endswith("Id")):
            row[name] = f"{copy}-{value}"
    if table not in _WITH_DIGESTS:
        return
    manifest = row["manifest"].get("run", row["manifest"])
    spec, before = manifest["spec"], _digest(manifest)
    if table == "operations":
        spec["family"] += f"-{copy}"
    for part in (spec, spec.get("operation", {})):
        for name, value in part.items():
            if name.endswith("Digest"):
                part[name] = renamed.get(value, value)
    row["runDigest"] = renamed[before] = _digest(manifest)


def _digest(manifest):
    return digest({name: manifest[name] for name in ("apiVersion", "kind", "spec")})


async def _command_peak(peaks):
    """The command's own memory, looked at while it runs."""
    while True:
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error, OSError, IndexError):
                if "import" in child.cmdline():
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    peaks["command"] = round(int(status.split("VmHWM:")[1].split()[0]) / 1024)
        await asyncio.sleep(0.25)


async def measure(file, copies):
    async with installation() as system:
        peaks = {}
        watcher = asyncio.create_task(_command_peak(peaks))
        seconds, done = await system.timed("import", file, "--wait", "--json")
        watcher.cancel()
        assert done.json()["new"] == (await system.status())["counts"]["runs"] == RUNS * copies
        again, done = await system.timed("import", file, "--wait", "--json")
        assert done.json()["published"] == 0
        await kernelfeed("check", env=system.env)
        return seconds, again, peaks | system.peak_megabytes()


async def main():
    (catalog,) = (reference_data() / "kernelindex").glob("catalog-*.jsonl.zst")
    first, again, peaks = zip(*[await measure(catalog, 1) for _ in range(ROUNDS)], strict=True)
    print(f"the catalog, {RUNS:,} runs: {spread(first)}")
    print(f"the same again: {spread(again)}")
    print(f"peak MB: {peaks[-1]}")
    with scratch_folder() as folder:
        save_copies(catalog, folder / "copies.jsonl.zst")
        seconds, _, peaks = await measure(folder / "copies.jsonl.zst", COPIES)
    print(f"{COPIES} times as large: {seconds:.1f} s, or {seconds / statistics.median(first):.1f}×")
    print(f"peak MB: {peaks}")
