"""An import of files, folders and URLs: each document goes to the format that recognises it."""

import re
import sqlite3
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import orjson

from kernelfeed.errors import KernelfeedError
from kernelfeed.files.documents import Document, Fault, data_files, read_documents
from kernelfeed.files.parsed import cause_of
from kernelfeed.sources import http
from kernelfeed.sources.imports.exports import ExportImporter
from kernelfeed.sources.imports.importer import Catalog, ImportContext, Importer, InputFile, is_url
from kernelfeed.sources.imports.kernelindex import KernelIndexImporter
from kernelfeed.sources.imports.manifests import ManifestImporter
from kernelfeed.sources.imports.paging import in_pages, only_news
from kernelfeed.sources.imports.staging import Place, StagingDatabase
from kernelfeed.sources.imports.traces.importer import TraceImporter
from kernelfeed.sources.items import Failure, Notice, Progress, Scrape, ScrapeItem, Withheld
from kernelfeed.sources.messages import FileRead, Import
from kernelfeed.sources.scrapes import last_written
from kernelfeed.sources.source import FetchError
from kernelfeed.text import clip, counted, storable

# The first that recognises a document takes it.
IMPORTERS: list[type[Importer]] = [
    ExportImporter,
    KernelIndexImporter,
    ManifestImporter,
    TraceImporter,
]
SOURCE = "import"
_KINDS = "a trace, a definition, a solution, a manifest or a row of a catalog"
# A file whose first documents are all unknown is not ours.
MAX_DOUBTS = 100
# Even broken, a document that holds one of these was meant for us.
_OUR_WORDS = re.compile(rb'kernelindex\.dev|"(table|definition|axes|op_type|evaluation)"\s*:')
# Progress is in hundredths, and this many of them are for reading.
_READING = 30


def scrape(
    targets: Sequence[str],
    catalog: Catalog,
    *,
    source: str | None = None,
    full: bool = False,
    share_code: bool = False,
) -> Scrape:
    """`full` publishes even what the catalog has."""
    read_through: list[FileRead] = []

    async def items() -> AsyncGenerator[ScrapeItem, None]:
        with (
            TemporaryDirectory(prefix="kernelfeed-") as downloads,
            closing(StagingDatabase()) as staging,
        ):
            context = ImportContext(catalog, staging, source, share_code=share_code)
            files = _Import(context, Path(downloads), read_through)
            try:
                async for item in files.items(targets, full):
                    yield item
            except sqlite3.OperationalError as error:
                cause = f"The temporary file cannot be written ({error}). Set TMPDIR to more room."
                raise KernelfeedError("NO_ROOM", cause) from None

    imported = Import(kind="files", what=storable(", ".join(map(public_name, targets))))
    return Scrape(
        SOURCE, SOURCE, SOURCE, items(), partial=True, read_through=read_through, imported=imported
    )


class _Import:
    def __init__(self, ctx: ImportContext, downloads: Path, read_through: list[FileRead]) -> None:
        self._ctx, self._downloads, self._read_through = ctx, downloads, read_through
        self._importers = [importer(ctx) for importer in IMPORTERS]
        self._started_at = datetime.now(UTC)
        self._strays: list[str] = []
        self._bytes_read = self._bytes_in_all = 0

    async def items(self, targets: Sequence[str], full: bool) -> AsyncIterator[ScrapeItem]:
        ctx, staging = self._ctx, self._ctx.staging
        for target in targets:
            async for item in self._find_files(target):
                yield item
        for number in range(len(ctx.files)):
            for item in self._collect(number):
                yield item
        if ctx.files and len(self._strays) == len(ctx.files):
            yield Failure(", ".join(map(public_name, targets)), f"no file in it holds {_KINDS}")
        elif self._strays:
            examples = clip(", ".join(self._strays[:3]))
            yield Notice(f"Passed over {counted(len(self._strays), 'other file')}: {examples}.")
        for importer in self._importers:
            pages = in_pages(importer.records(), ctx)
            async for item in pages if full else only_news(pages, ctx.catalog):
                yield item
                yield Progress(
                    _READING + (100 - _READING) * staging.taken // (staging.added + 1), 100
                )
        for reason, count in ctx.skipped.items():
            yield Withheld(count, reason)

    async def _find_files(self, target: str) -> AsyncIterator[ScrapeItem]:
        name, files = public_name(target), self._ctx.files
        path, location = Path(target).absolute(), name
        if not is_url(target):
            location = str(path.resolve())
        else:
            path = self._downloads / f"{len(files)}-{re.sub(r'[^a-zA-Z0-9.]', '-', name[-20:])}"
            try:
                async for share in http.download(target, path):
                    yield Progress(int(share * 100), 100)
            except FetchError as error:
                yield Failure(name, str(error))
                return
        errors: list[OSError] = []
        found = list(data_files(path, errors.append)) if path.is_dir() else [path]
        for file in found:
            inside = "" if file == path else f"/{file.relative_to(path)}"
            read = self._read_of(location + inside)
            origin, saved_at = storable(name + inside), last_written(file)
            files.append(InputFile(file, origin, read, saved_at, named=file == path))
            self._bytes_in_all += file.stat().st_size
        for fault in errors:
            yield Failure(str(fault.filename), f"it cannot be read ({fault.strerror})")
        if not found:
            yield Failure(name, "it holds no JSON or YAML file")
        elif not errors:
            self._read_through.append(self._read_of(location))

    def _read_of(self, location: str) -> FileRead:
        return FileRead(path=storable(location), started_at=self._started_at)

    def _collect(self, number: int) -> Iterator[ScrapeItem]:
        file, before, shown = self._ctx.files[number], self._bytes_read, -1
        # Faults are held back until something shows that the file is meant for us.
        doubts: list[Failure] | None = []

        def on_read(size: int) -> None:
            self._bytes_read = before + size

        for found in read_documents(file.path, on_read):
            failure, ours = self._import_document(found, Place(number, found.line))
            if ours and doubts is not None:
                yield from doubts
                doubts = None
            if failure and doubts is None:
                yield failure
            elif failure and doubts is not None:
                doubts.append(failure)
                if len(doubts) > MAX_DOUBTS:
                    break
            if (done := _READING * self._bytes_read // (self._bytes_in_all + 1)) != shown:
                yield Progress(min(shown := done, _READING), 100)
        if doubts is not None and file.named:
            unreadable = [doubt for doubt in doubts[:1] if doubt.reason == "UNREADABLE"]
            yield from unreadable or [Failure(file.origin, f"it does not hold {_KINDS}")]
        elif doubts is not None:
            self._strays.append(file.origin)

    def _import_document(
        self, found: Document | Fault, place: Place
    ) -> tuple[Failure | None, bool]:
        """Why it was rejected, if it was, and whether it looks meant for us."""
        reject = self._ctx.rejection
        if isinstance(found, Fault):
            if found.fatal:
                # What was not reached may still be broken.
                self._read_through.clear()
            ours = found.fatal or bool(_OUR_WORDS.search(found.content))
            return reject(place, "UNREADABLE", found.cause, found.content), ours
        for importer in self._importers if isinstance(found.value, dict) else ():
            if importer.recognises(found.value):
                try:
                    importer.take(found, place)
                except (ValueError, orjson.JSONEncodeError) as error:
                    return reject(place, "INVALID", cause_of(error), found.text.encode()), True
                return None, True
        return reject(place, "UNRECOGNISED", f"it is not {_KINDS}", found.text.encode()), False


def public_name(target: str) -> str:
    """It shows neither where a file is, nor a URL's password or signed query."""
    if not is_url(target):
        path = Path(target)
        return (path.resolve() if path.is_dir() else path).name
    try:
        parts = urlsplit(target)
        # A `/`, `?` or `#` in a password ends the host there, and leaves its start as the port.
        _ = parts.port
    except ValueError:
        return "the URL"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
