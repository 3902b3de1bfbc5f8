"""Saved SOL-ExecBench responses: `kernels/<id>.json` and `submissions/<id>.json`."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from kernelfeed.files.documents import data_suffix
from kernelfeed.sources.files import LocalFiles
from kernelfeed.sources.items import PAGE_RECORDS, Failure, Progress, Records, ScrapeItem
from kernelfeed.sources.messages import RawRecord
from kernelfeed.sources.sol_execbench import responses
from kernelfeed.sources.source import UnreadError
from kernelfeed.text import parse_time

_TIME = re.compile(r'"(?:submitted|finished)_at":"([^"]{10,40})"')


def recognises(path: Path) -> bool:
    return bool(_by_id(path / "kernels") or _by_id(path / "submissions"))


async def read(folder: Path, only: str | None) -> AsyncIterator[ScrapeItem]:
    files = LocalFiles(folder)
    definitions, lists = _by_id(folder / "kernels"), _by_id(folder / "submissions")
    ids = [key for key in sorted({*definitions, *lists}, key=int) if only in (None, key)]
    if not ids:
        yield Failure(folder.name, "it has no kernels/<id>.json or submissions/<id>.json")
    for done, kernel_id in enumerate(ids):
        yield Progress(done, len(ids))
        if kernel_id not in definitions:
            cause = f"its definition, kernels/{kernel_id}.json, is missing"
            yield Failure(files.origin(lists[kernel_id]), cause)
            continue
        kernel, submissions = definitions[kernel_id], lists.get(kernel_id)
        try:
            async for item in _read_kernel(files, kernel_id, kernel, submissions):
                yield item
        except UnreadError as error:
            yield error.failure


async def _read_kernel(
    files: LocalFiles, kernel_id: str, kernel: str, submissions: str | None
) -> AsyncIterator[ScrapeItem]:
    origin, fetched_at = (
        files.origin(submissions or kernel),
        files.fetched_at(submissions or kernel),
    )
    definition = await files.read(kernel, responses.kernel, kernel_id)
    page = await files.read(submissions, responses.list_page, kernel_id) if submissions else None
    records, context = page.records if page else [], responses.context(definition)
    listing, newest = responses.list_of(kernel_id), _newest(records, fetched_at)
    for start in range(0, len(records) or 1, PAGE_RECORDS):
        some = records[start : start + PAGE_RECORDS]
        yield Records(
            responses.LIST_FORMAT, listing, origin, fetched_at, context, some, newest=newest
        )


def _newest(records: list[RawRecord], now: datetime) -> datetime | None:
    """Copying a folder renews its files' times, but not those in its rows."""
    times = _TIME.findall("".join(record.text for record in records))
    for text in sorted(times, reverse=True):
        with suppress(ValueError):
            if (moment := parse_time(text)) <= now:
                return moment
    return None


def _by_id(folder: Path) -> dict[str, str]:
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return {
        str(int(stem)): f"{folder.name}/{file.name}"
        for file in reversed(files)
        if (stem := file.name.partition(".")[0]).isdecimal()
        and data_suffix(file) == ".json"
        and file.name.lower().startswith(f"{stem}.json")
        and file.is_file()
    }
