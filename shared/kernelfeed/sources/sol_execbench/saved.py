"""Saved SOL-ExecBench responses: `kernels/<id>.json` and `submissions/<id>.json`.

A folder never makes a run vanish. It may be old or partial, and its files do not say when they
were fetched, so a row's absence from it is no evidence at all.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from kernelfeed.files.decoding import UnreadableError, read_text
from kernelfeed.files.documents import data_suffix
from kernelfeed.sources.items import (
    KEPT_BYTES,
    PAGE_RECORDS,
    Failure,
    Progress,
    Records,
    ScrapeItem,
)
from kernelfeed.sources.sol_execbench import responses

T = TypeVar("T")
MAX_FILE_BYTES = 256 << 20


def recognises(path: Path) -> bool:
    return bool(_by_id(path / "kernels") or _by_id(path / "submissions"))


async def read(folder: Path, only: str | None) -> AsyncIterator[ScrapeItem]:
    definitions, lists = _by_id(folder / "kernels"), _by_id(folder / "submissions")
    ids = [key for key in sorted({*definitions, *lists}, key=int) if only in (None, key)]
    if not ids:
        yield Failure(folder.name, "it has no kernels/<id>.json or submissions/<id>.json")
    for done, kernel_id in enumerate(ids):
        yield Progress(done, len(ids))
        if kernel_id not in definitions:
            cause = f"its definition, kernels/{kernel_id}.json, is missing"
            yield Failure(_origin(lists[kernel_id]), cause)
            continue
        for item in _read_kernel(kernel_id, definitions[kernel_id], lists.get(kernel_id)):
            yield item
        await asyncio.sleep(0)


def _read_kernel(kernel_id: str, kernel: Path, submissions: Path | None) -> Iterator[ScrapeItem]:
    fetched_at = datetime.now(UTC)
    definition = _parse(kernel, responses.kernel, kernel_id)
    if isinstance(definition, Failure):
        yield definition
        return
    page = _parse(submissions, responses.list_page, kernel_id) if submissions else None
    if isinstance(page, Failure):
        yield page
        return
    records, context = page.records if page else [], responses.context(definition)
    listing, origin = responses.list_of(kernel_id), _origin(submissions or kernel)
    for start in range(0, len(records) or 1, PAGE_RECORDS):
        some = records[start : start + PAGE_RECORDS]
        yield Records(responses.LIST_FORMAT, listing, origin, fetched_at, context, some)


def _parse(file: Path, parse: Callable[[bytes], T], scope: str) -> T | Failure:
    body = bytearray()
    try:
        for piece in read_text(file):
            body += piece.encode(errors="surrogateescape")
            if len(body) > MAX_FILE_BYTES:
                raise UnreadableError(f"it is larger than {MAX_FILE_BYTES:,} bytes")
        return parse(bytes(body))
    except (UnreadableError, responses.MisshapenError) as error:
        return Failure(_origin(file), str(error), bytes(body[:KEPT_BYTES]), scope)


def _by_id(folder: Path) -> dict[str, Path]:
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return {
        str(int(stem)): file
        for file in reversed(files)
        if (stem := file.name.partition(".")[0]).isdecimal()
        and data_suffix(file) == ".json"
        and file.name.lower().startswith(f"{stem}.json")
        and file.is_file()
    }


def _origin(file: Path) -> str:
    """Origins are public, so they leave out where the folder is."""
    return "/".join(file.parts[-3:])
