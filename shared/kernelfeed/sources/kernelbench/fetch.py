"""KernelBench's timing files and the problems that they time, from GitHub or saved."""

import tomllib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from datetime import datetime
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_settings import SettingsConfigDict

from kernelfeed.sources.files import Files, LocalFiles
from kernelfeed.sources.items import Complete, Notice, Progress, Records, ScrapeItem
from kernelfeed.sources.kernelbench import mappers
from kernelfeed.sources.messages import Listing, RawRecord
from kernelfeed.sources.repositories import (
    GitHubSettings,
    github_files,
    latest_commit,
    unless_unchanged,
)
from kernelfeed.sources.shapes import MisshapenError, compact, object_in, require_keys
from kernelfeed.sources.source import Fetch, GivingUpError, UnreadError
from kernelfeed.text import counted

REPOSITORY, FOLDER = "ScalingIntelligence/KernelBench", "results/timing"
# Times from any other host are somebody's own, and not KernelBench's.
HOSTS = ("H100_Modal", "H100_PCIe_LambdaLabs")
_TIMINGS = [f"{host}/{file}" for host, file in product(HOSTS, mappers.MODES)]


class KernelBenchSettings(GitHubSettings):
    model_config = SettingsConfigDict(env_prefix="KERNELFEED_KERNELBENCH_")


class Timings(NamedTuple):
    # `<host>/<file>`
    name: str
    origin: str
    fetched_at: datetime
    # By `<level>/<problem file>`.
    rows: dict[str, Any]


async def fetch(asked: Fetch[KernelBenchSettings]) -> AsyncIterator[ScrapeItem]:
    commit = await latest_commit(asked, REPOSITORY, FOLDER)
    paths = {name: f"{FOLDER}/{name}" for name in _TIMINGS if asked.only in (None, name)}
    files, problems = (github_files(asked, REPOSITORY, at) for at in (commit, mappers.COMMIT))
    async for item in unless_unchanged(asked, FOLDER, commit, _read(files, paths, problems)):
        yield item


def recognises(path: Path) -> bool:
    return bool(_saved(path))


def read_saved(path: Path, only: str | None) -> AsyncIterator[ScrapeItem]:
    paths = {name: inside for name, inside in _saved(path).items() if only in (None, name)}
    problems = LocalFiles(path) if (path / "KernelBench").is_dir() else None
    return _read(LocalFiles(_root(path)), paths, problems)


def _root(path: Path) -> Path:
    """One host's folder, or one file of it, is read from the folder of hosts."""
    path = path.resolve()
    return next((each.parent for each in (path, path.parent) if each.name in HOSTS), path)


def _saved(path: Path) -> dict[str, str]:
    root = _root(path)
    paths = ((name, folder + name) for folder in (f"{FOLDER}/", "timing/", "") for name in _TIMINGS)
    return {
        name: inside
        for name, inside in paths
        if (root / inside).is_file() and (root / inside).is_relative_to(path.resolve())
    }


async def _read(
    files: Files, paths: Mapping[str, str], problems: Files | None
) -> AsyncIterator[ScrapeItem]:
    read = []
    for name, path in paths.items():
        fetched_at = files.fetched_at(path)
        try:
            rows = await files.read(path, _rows, name)
            read.append(Timings(name, files.origin(path), fetched_at, rows))
        except UnreadError as error:
            yield error.failure
    known = known_problems()
    if problems:
        timed = {name: facts for name, facts in known.items() if any(name in t.rows for t in read)}
        async for item in _add_code(problems, timed):
            yield item
    for timings in read:
        for item in pages(timings, known):
            yield item


def known_problems() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("problems.toml").read_text("utf-8"))


def pages(timings: Timings, known: Mapping[str, Any]) -> Iterator[Records | Complete]:
    listing, where = Listing(scope=timings.name, name="timings"), timings[1:3]
    host, _, file = timings.name.partition("/")
    by_level: dict[str, list[RawRecord]] = defaultdict(list)
    for name, row in timings.rows.items():
        by_level[name.partition("/")[0]].append(
            RawRecord(text=compact({name: row}), key=name[:200])
        )
    for level, records in by_level.items():
        problems = {name: facts for name, facts in known.items() if name.startswith(f"{level}/")}
        context = compact({"host": host, "file": file, "problems": problems})
        yield Records(mappers.FORMAT, listing, *where, context, records)
    keys = frozenset(name[:200] for name in timings.rows)
    yield Complete(listing, *where, keys, dict.fromkeys(keys, 0))


async def _add_code(files: Files, problems: dict[str, Any]) -> AsyncIterator[ScrapeItem]:
    """A time counts without its problem's file, which only a rerun needs."""
    lacking = 0
    for done, (name, facts) in enumerate(problems.items()):
        yield Progress(done, len(problems))
        try:
            code = await files.read(f"KernelBench/{name}", bytes)
        except GivingUpError as error:
            yield error.failure
            return
        except UnreadError as error:
            code = b""
            if error.status not in (None, 404) or error.failure.rest:
                yield error.failure
        if sha256(code).hexdigest() == facts["sha256"]:
            facts["code"] = code.decode()
        else:
            lacking += 1
    if lacking:
        yield Notice(
            f"The files of {counted(lacking, 'problem')} are missing, or are not those that were "
            "timed. Their runs cannot be rerun."
        )


def _rows(body: bytes) -> dict[str, Any]:
    levels = object_in(body)
    if not levels or not all(isinstance(level, dict) and level for level in levels.values()):
        raise MisshapenError("it has no times, or a level without any")
    rows = {f"{level}/{name}": row for level, its in levels.items() for name, row in its.items()}
    require_keys(list(rows.values()), mappers.Timing.model_fields, "the file")
    if not all(name.isprintable() for name in rows):
        raise MisshapenError("a problem's name is not printable")
    return rows
