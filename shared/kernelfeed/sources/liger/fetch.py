"""Liger's CSV file, from GitHub or saved."""

import tomllib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from pathlib import Path

from pydantic_settings import SettingsConfigDict

from kernelfeed.sources.files import Files, LocalFiles
from kernelfeed.sources.items import Complete, Failure, Records, ScrapeItem
from kernelfeed.sources.liger import mappers, table
from kernelfeed.sources.messages import Listing, RawRecord
from kernelfeed.sources.repositories import (
    GitHubSettings,
    github_files,
    latest_commit,
    unless_unchanged,
)
from kernelfeed.sources.shapes import compact
from kernelfeed.sources.source import Fetch

REPOSITORY = "linkedin/Liger-Kernel"
FILE = "all_benchmark_data.csv"
PATH = f"benchmark/data/{FILE}"
LISTING = Listing(scope="benchmarks", name=FILE)


class LigerSettings(GitHubSettings):
    model_config = SettingsConfigDict(env_prefix="KERNELFEED_LIGER_")


async def fetch(asked: Fetch[LigerSettings]) -> AsyncIterator[ScrapeItem]:
    commit = await latest_commit(asked, REPOSITORY, PATH)
    items = _read(github_files(asked, REPOSITORY, commit), PATH)
    async for item in unless_unchanged(asked, FILE, commit, items):
        yield item


def recognises(path: Path) -> bool:
    """No other import is CSV, so the reader gets to say what is wrong with any."""
    return _file_in(path) is not None


def read_saved(path: Path, only: str | None) -> AsyncIterator[ScrapeItem]:
    file = _file_in(path) or path / FILE
    return _read(LocalFiles(file.parent), file.name)


def _file_in(path: Path) -> Path | None:
    if path.is_dir():
        return next((file for file in (path / FILE, path / PATH) if file.is_file()), None)
    return path if {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes[-2:]} else None


async def _read(files: Files, path: str) -> AsyncIterator[ScrapeItem]:
    origin, fetched_at = files.origin(path), files.fetched_at(path)
    read = await files.read(path, table.read)
    for item in pages(read.rows, origin, fetched_at):
        yield item
    for fault in read.faults:
        yield Failure(f"{origin}, line {fault.line}", fault.cause, fault.content)
    if not read.faults:
        keys = frozenset(row.key for row in read.rows)
        yield Complete(LISTING, origin, fetched_at, keys, dict.fromkeys(keys, 0))


def pages(rows: list[table.Row], origin: str, fetched_at: datetime) -> Iterator[Records]:
    """Each kernel's rows go with what is known of it."""
    kernels = tomllib.loads(Path(__file__).with_name("kernels.toml").read_text("utf-8"))
    by_kernel: dict[str, list[RawRecord]] = defaultdict(list)
    for row in rows:
        record = RawRecord(text=compact(row.cells), key=row.key, place=f"line {row.line}")
        by_kernel[row.cells["kernel_name"]].append(record)
    for name, records in by_kernel.items():
        context = compact({"kernel": kernels.get(name)})
        yield Records(mappers.FORMAT, LISTING, origin, fetched_at, context, records)
