"""A data folder that a release's own `up` made opens whole, and its users' programs still run."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.compatibility.answers import unaudited, without_additions
from tests.support.commands import kernelfeed
from tests.support.servers import scratch_folder
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
# The commit of each version of the data folder.
RELEASES = ["42d089b"]
PROGRAM = """
from kernelfeed import AsyncClient, Client, verify_webhook
from kernelfeed.errors import KernelfeedError

with Client() as client:
    for run in client.runs(gpu="B200", max_rank=1):
        print(run.operation, run.author, run.primary.value, client.run(run.id).digest)
    for event in client.events(after=0, follow=False, type="run.published", gpu="B200"):
        print(event.run.author, event.run.rank)
    print([rerun.state for rerun in client.reruns()])
    try:
        client.run("0" * 12)
    except KernelfeedError as error:
        print(error.code, error.status)
"""


def source_at(commit, folder):
    """The variables with which Python imports that commit's code."""
    archive = subprocess.run(
        ["git", "archive", commit, "shared", "services"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"needs a clone whose history has {commit}")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return {"PYTHONPATH": f"{folder}/shared:{folder}/services"}


async def started(spawn, env):
    up = spawn("up", "--port", 0, env=env)
    await until(lambda: "In another terminal" in up.log_file.read_text() or not up.running, 240)
    assert up.running, up.log_file.read_text()
    return up


async def answers(env=None):
    commands = ("runs", "reruns", "runners", "operations")
    found = {name: (await kernelfeed(name, "--json", env=env)).json() for name in commands}
    # The first release listed them as they arrived.
    return found | {"runs": sorted(found["runs"], key=lambda run: run["id"])}


def program_prints(monkeypatch, env):
    with monkeypatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        return subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("commit", RELEASES)
async def test_a_data_folder_opens_whole(commit, spawn, bubblewrap, tmp_path, monkeypatch):
    old = source_at(commit, tmp_path)
    with scratch_folder() as folder:
        monkeypatch.setenv("KERNELFEED_DATA_DIR", str(folder))
        up = await started(spawn, old)

        async def examples_have_ended():
            reruns = (await kernelfeed("reruns", "--json", env=old)).json()
            return all(rerun["state"] == "finished" for rerun in reruns)

        await until(lambda: "Verified: rmsnorm_fast" in up.log_file.read_text(), 240)
        await until(examples_have_ended, 600)
        before, printed = await answers(old), program_prints(monkeypatch, old)
        await kernelfeed("export", export := tmp_path / "export.jsonl", env=old)
        up.send(signal.SIGINT)
        await until(lambda: not up.running)

        up = await started(spawn, {})
        await kernelfeed("share-code", "--source", "kernelfeed")
        after, before = await answers(), unaudited(before)
        assert [runner["publicKey"] for runner in after.pop("runners")] == [
            runner["publicKey"] for runner in before.pop("runners")
        ]
        assert without_additions(after, before) == before
        assert program_prints(monkeypatch, {}) == printed
        await kernelfeed("import", export, "--wait")
        assert (await answers())["runs"] == after["runs"]
        await kernelfeed("check")
        doubted = next(run["id"] for run in after["runs"] if run["flags"] == ["NOT_AUDITED"])
        again = await kernelfeed("rerun", doubted, "--wait", "--json", expect=None)
        assert [case["status"] for case in again.json()["cases"]] == ["passed"]
        assert (await kernelfeed("show", doubted, "--json")).json()["evidence"] == "verified"
        up.send(signal.SIGINT)
        await until(lambda: not up.running)
