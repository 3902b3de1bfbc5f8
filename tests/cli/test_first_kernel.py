"""docs/first-kernel.md, followed as it is written."""

import re
import shutil
from pathlib import Path

from kernelfeed import AsyncClient
from tests.support.commands import kernelfeed

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLE = DOCS / "examples" / "softcap"


def test_the_page_shows_the_files_of_its_example():
    page = (DOCS / "first-kernel.md").read_text()
    for name in ("definition.json", "workload.jsonl", "solution.json", "kernel.py"):
        assert (EXAMPLE / name).read_text() in page, name


async def test_the_first_command_compares_it_with_the_reference(bubblewrap, monkeypatch):
    monkeypatch.chdir(EXAMPLE.parent)
    command = re.search(r"^kernelfeed (.*)", (DOCS / "first-kernel.md").read_text(), re.MULTILINE)
    done = await kernelfeed(*command[1].split())
    assert re.search(r"(?s)kernel +passed .* kernel +[\d.]+ +[\d.]+ to ", done.out), done.out


async def test_a_kernel_is_seen_verified_and_ranked_in_each_case(reruns, cpu_harness, tmp_path):
    await reruns.start_worker(cpu_harness)
    workloads = shutil.copytree(EXAMPLE, tmp_path / "softcap") / "workload.jsonl"
    small = workloads.read_text()
    workloads.write_text(small + small.replace("small", "smaller").replace("64", "8"))

    measured = await kernelfeed("rerun", "--bundle", workloads.parent, "--wait")
    assert measured.out.count("verified, rank 1/1") == 2
    listed = (await kernelfeed("runs", "softcap")).out
    assert "softcap rows=64" in listed
    assert "softcap rows=8" in listed


async def test_python_reads_a_folder_as_the_command_does(reruns):
    by_command = (await kernelfeed("rerun", "--bundle", EXAMPLE, "--json")).json()
    async with AsyncClient() as client:
        by_client = await client.rerun(bundle=str(EXAMPLE), solution=EXAMPLE / "solution.json")
    assert str(by_client.id) == by_command["id"]
