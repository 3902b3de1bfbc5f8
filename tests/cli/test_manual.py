"""The manual's commands and links. Those that need Compose are run in tests/containers."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from kernelfeed.examples import EXAMPLES
from kernelfeed.sources.scrapes import sample_scrapes
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed_cli import scraping
from kernelfeed_cli.main import app
from tests.support.commands import kernelfeed
from tests.support.programs import ROOT

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_NUMBER = re.compile(r"\d[\d,.]*(e-?\d+)?( [nµm]?s\b| [kMG]B/s)?")


def blocks(page, *languages):
    return [text for language, text in _BLOCK.findall(page.read_text()) if language in languages]


def commands_on(page):
    text = "".join(blocks(page, "sh", "console")).replace("\\\n", "")
    lines = re.findall(r"^(?:\$ |\w+=\S+ )?kernelfeed ([^>|\n]*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", _BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def without_figures(line):
    return " ".join(_NUMBER.sub("#", line).split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", _BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_links_every_page():
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in README.read_text()] == []


@pytest.mark.parametrize("page", [*filter(commands_on, PAGES)], ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    for words in commands_on(page):
        command, rest = get_command(app), words
        while rest and rest[0] in getattr(command, "commands", ()):
            command, rest = command.commands[rest[0]], rest[1:]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert len(rest) < len(words), words
        assert {word for word in rest if re.match("-.", word)} <= known, words
        if hasattr(command, "commands"):
            assert not rest or rest[0].startswith("-"), words


@pytest.mark.parametrize("shown", blocks(README, "console"), ids=["wrong", "faster"])
async def test_the_readme_shows_what_bench_prints(shown, bubblewrap, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, *lines = shown.splitlines()
    done = await kernelfeed(*shlex.split(command)[2:], expect=int("fails_audit" in shown))
    printed = set(map(without_figures, done.out.splitlines()))
    # Which is faster is for benchmarks to say.
    for line in lines:
        start = without_figures(line).removesuffix("faster")
        assert any(each.startswith(start) for each in printed), done.out


async def test_the_manuals_trace_is_imported(system, tmp_path):
    (tmp_path / "trace.json").write_text(blocks(ROOT / "docs/importing.md", "json")[0])
    await kernelfeed("import", tmp_path / "trace.json", ROOT / "docs/examples/softcap", "--wait")
    assert [(run["author"], run["rank"]) for run in await system.runs()] == [("ada", 1)]


async def test_the_manuals_commands_run_as_written(reruns, worker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for sample in sample_scrapes():
        await scraping.ingest(ScraperSettings.load(), sample, wait=True, full=True)
    await kernelfeed(
        "rerun", "--bundle", EXAMPLES / "rmsnorm", "--solution", "fast", "--share-code", "--wait"
    )
    await reruns.system.idle()
    run, *_ = await reruns.system.runs(source="kernelfeed")
    key = (await kernelfeed("keys", "create", "spare", "--scope", "rerun", "--json")).json()
    shutil.copytree(ROOT / "docs/examples", "docs/examples")
    meant = {"RUN": run["id"], "GROUP": run["comparisonKey"], "ID": key["id"]}

    for name in ("README.md", "docs/commands.md", "docs/api.md"):
        for words in commands_on(ROOT / name):
            if words[0] != "bench":
                done = await kernelfeed(*(meant.get(word, word) for word in words))
                assert done.out or done.err, words
    Path("mine.py").write_text(json.loads(Path("theirs/definition.json").read_text())["reference"])
    (against_mine,) = (words for words in commands_on(README) if "mine.py" in words)
    assert "time / baseline" in (await kernelfeed(*against_mine)).out
    (asked,) = (words for words in commands_on(README) if words[0] == "find")
    answers = (await kernelfeed(*asked, "--json")).json()["answers"]
    assert {answer["match"] for answer in answers} == {"exact"}
