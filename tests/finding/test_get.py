"""`kernelfeed get`, and the folders that it saves."""

import shlex
from pathlib import Path

import pytest

from kernelfeed.errors import InvalidError
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.folders import read_bundle
from kernelfeed.problems.saving import files_of, folder_name
from kernelfeed.problems.solution import SourceFile
from kernelfeed.sources.kernelbench import sample
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed_cli import scraping
from tests.support.commands import kernelfeed
from tests.support.finding import import_kernels, kernel_by
from tests.support.imports import catalog, imported, save
from tests.support.kernels import bundle_of
from tests.support.problems import WRITERS, write
from tests.support.reruns import HONEST


async def test_find_get_and_bench_against_mine_is_three_commands(
    system, bubblewrap, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    await import_kernels(tmp_path, *kernel_by("ada\x1b[2J", HONEST, 0.5))
    Path("mine.py").write_text("def run(x):\n    return [x * 2 + 1 for _ in range(30)][-1]\n")

    def suggested(done):
        line = next(line for line in done.out.splitlines() if "kernelfeed " in line)
        return shlex.split(line.partition("kernelfeed ")[2].replace("YOURS", "mine.py"))

    saved = await kernelfeed(*suggested(await kernelfeed("find", "affine", "with", "code")))
    assert Path("affine/solutions/main.py").read_text() == HONEST
    (run,) = await system.runs()
    notice = Path("affine/NOTICE").read_text()
    assert f"by ada\ufffd[2J\n{system.url}/runs/{run['digest'][7:]}\nIts code names no" in notice
    mine, theirs = (await kernelfeed(*suggested(saved), "--json")).json()["solutions"]
    assert (mine["name"], theirs["name"], theirs["isBaseline"]) == ("mine", "affine-1", True)
    assert mine["cases"][0]["vsBaseline"]["difference"] == "slower"


async def test_the_fastest_with_code_is_not_called_the_fastest(system, tmp_path):
    await import_kernels(tmp_path, *kernel_by("ada", HONEST, 0.5))
    await import_kernels(tmp_path, *kernel_by("bob", "# secret", 0.4, day=2), share_code=False)
    asked = await kernelfeed("find", "affine with code")
    assert "fastest of those asked for · rank 2/2" in asked.out
    assert "fastest · rank 1/2" in (await kernelfeed("find", "affine")).out


async def test_it_gives_the_address_of_code_that_only_a_source_has(system, tmp_path):
    await scraping.ingest(ScraperSettings.load(), sample.scrape(), wait=True, full=True)
    run, *_ = await system.runs()
    refused = await kernelfeed("get", run["id"], tmp_path / "theirs", expect=1)
    assert "https://github.com/ScalingIntelligence/KernelBench" in refused.err


async def test_it_overwrites_nothing_and_says_why_there_is_no_code(system, tmp_path):
    await import_kernels(tmp_path, *kernel_by("ada", HONEST, 0.5))
    await import_kernels(tmp_path, *kernel_by("bob", "# secret", 0.4, day=2), share_code=False)
    await imported(save(tmp_path / "catalog.jsonl", *catalog(100_000)))
    runs = {run["author"]: run["id"] for run in await system.runs()}
    folder = tmp_path / "new" / "folder"
    for author, cause in (("bob", "that you may read"), ("Zoë", "does not hold the code")):
        assert cause in (await kernelfeed("get", runs[author], folder, expect=1)).err
    assert not folder.parent.exists()

    link = f"{system.url}/runs/{runs['ada']}#code"
    assert "solutions/main.py" in (await kernelfeed("get", link, folder, "--json")).json()["files"]
    (folder / "solutions/main.py").write_text("my work")
    assert "nothing is overwritten" in (await kernelfeed("get", link, folder, expect=1)).err
    assert (folder / "solutions/main.py").read_text() == "my work"
    solution, measured = kernel_by("cy", HONEST, 0.6, day=3)
    solution["spec"]["entry_point"] = "gone.py::run"
    await import_kernels(tmp_path, solution, measured)
    (unrunnable,) = await system.runs(author="cy")
    assert "cannot run it" in (await kernelfeed("get", unrunnable["id"], tmp_path / "cy")).err
    assert (tmp_path / "cy/solutions/main.py").read_text() == HONEST
    under_a_file = folder / "NOTICE" / "below"
    assert "was not written" in (await kernelfeed("get", link, under_a_file, expect=1)).err


def with_sources(bundle, *paths):
    more = [SourceFile(path=path, content=f"# {path}\n") for path in paths]
    solution = bundle.solution.model_copy(update={"sources": [*bundle.solution.sources, *more]})
    return bundle.model_copy(update={"solution": solution})


def test_only_plain_code_is_saved_as_files_and_the_rest_is_kept(tmp_path):
    odd = (".git/config", ".vscode/a.py", "definition.json", "workload.jsonl/a.py", "NOTICE/a.py")
    bundle = with_sources(bundle_of(HONEST), "include/tile.cuh", *odd)
    files = files_of(bundle)
    entry = bundle.solution.sources[0].path
    described = {"definition.json", "workload.jsonl", "solution.json"}
    assert set(files) == {entry, "include/tile.cuh", *described}
    assert set(files_of(with_sources(bundle, "/a.py", "../a.py"))) == set(files)
    assert Bundle.model_validate(read_bundle(write(tmp_path, files))).solution == bundle.solution


@pytest.mark.parametrize("path", [".envrc", "../a.py", "/a.py", "//a.py", "a/../../b.py", "a\0.py"])
def test_a_format_that_needs_an_unsafe_file_is_not_saved(tmp_path, path):
    bundle = Bundle.model_validate(read_bundle(WRITERS["kernelbench"](tmp_path), Path("right")))
    with pytest.raises(InvalidError, match="not safe to save"):
        files_of(with_sources(bundle, path))


@pytest.mark.parametrize("name", ["..", "../up", "/root", ".git", "-rf", "a\nb", "核" * 200])
def test_a_problem_names_no_folder_but_a_plain_one(name):
    folder = folder_name(bundle_of(HONEST, definition={"name": name}))
    assert folder.replace("-", "").isalnum()
    assert folder[0].isalnum()
    assert len(folder.encode()) <= 200
