"""The SOL-ExecBench leaderboard over HTTP: each kernel's list, and its boards if need be."""

from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, urlencode

from pydantic import Field, SecretStr
from pydantic_settings import SettingsConfigDict

from kernelfeed.infra.settings import CommaSeparated
from kernelfeed.sources.items import (
    Complete,
    Failure,
    Notice,
    Progress,
    Records,
    ScrapeItem,
)
from kernelfeed.sources.messages import OLDEST_SHOWN, Listing, RawRecord
from kernelfeed.sources.shapes import key_of
from kernelfeed.sources.sol_execbench import responses
from kernelfeed.sources.source import BaseUrl, Fetch, SourceSettings, UnreadError
from kernelfeed.text import counted

T = TypeVar("T")

PAGE_SIZE = 100
MAX_LIST_ROWS = 1_000_000
_CLOSED, _NO_SUCH_BOARD = (401, 403), (400, 404, 422)
_FAILURES_IN_A_ROW = 3
# Pages are said to hold 50 rows, and none to be served past offset 50: one page, or two.
_WINDOWS = (50, 100)


class SolSettings(SourceSettings):
    model_config = SettingsConfigDict(env_prefix="KERNELFEED_SOL_")

    url: BaseUrl = Field(
        "https://research.nvidia.com/benchmarks/sol-execbench/api",
        description="The base of SOL-ExecBench's API.",
    )
    token: SecretStr | None = Field(
        None, description="A bearer token for its list. It is sent only to that URL's origin."
    )
    stack_versions: Annotated[list[str], CommaSeparated] = Field(
        ["v1.0", "v1.1"], description="Boards to read besides the current evaluation stack's."
    )


def fetch(asked: Fetch[SolSettings]) -> AsyncIterator[ScrapeItem]:
    return _Leaderboard(asked).read(asked.only, asked.start)


class _Leaderboard:
    def __init__(self, asked: Fetch[SolSettings]) -> None:
        self._fetcher, self._base = asked.http, asked.url
        self._stack_versions = asked.settings.stack_versions
        self._list_closed = False
        self._listed_boards: list[tuple[str, str]] = []
        self._boards_read = 0
        self._windows: set[str] = set()

    async def read(self, only: str | None, start: int) -> AsyncIterator[ScrapeItem]:
        kernels = await self._get("/kernels", responses.kernel_index)
        for done in range(len(kernels)):
            yield Progress(done, len(kernels))
            place = (start + done) % len(kernels)
            kernel_id = key_of(kernels[place], "id")
            if kernel_id is None:
                yield Failure(f"{self._base}/kernels", f"kernel {place + 1} has no id")
            elif only in (None, kernel_id):
                async for item in self._read_kernel(kernel_id):
                    yield item
        if self._list_closed and not self._boards_read:
            yield Failure(self._base, "the list is closed, and no board could be read")
        if self._windows:
            yield Notice(
                f"{counted(len(self._windows), 'list')} may show only the newest rows, so the "
                "boards were read too."
            )

    async def _read_kernel(self, kernel_id: str) -> AsyncIterator[ScrapeItem]:
        try:
            definition = await self._get(f"/kernels/{kernel_id}", responses.kernel, kernel_id)
        except UnreadError as error:
            yield error.failure
            return
        if not self._list_closed:
            async for item in self._read_list(kernel_id, definition):
                yield item
        if self._list_closed or kernel_id in self._windows:
            listed = [gpu for kernel, gpu in self._listed_boards if kernel == kernel_id]
            declared = definition.get("gpu_types")
            gpus = [*listed, *(declared if isinstance(declared, list) else ())]
            for gpu in dict.fromkeys(g for g in gpus if isinstance(g, str) and g.isprintable()):
                async for item in self._read_boards(kernel_id, definition, gpu):
                    yield item

    async def _read_list(self, kernel_id: str, definition: Any) -> AsyncIterator[ScrapeItem]:
        listing, context = responses.list_of(kernel_id), responses.context(definition)
        started, origin = datetime.now(UTC), f"{self._base}/submissions?kernel_id={kernel_id}"
        keys: dict[str | None, None] = {}
        totals: set[int] = set()
        offset, total, page_size, failures, is_whole = 0, 1, 0, 0, True
        while offset < total and failures < _FAILURES_IN_A_ROW:
            path = f"/submissions?kernel_id={kernel_id}&offset={offset}&limit={PAGE_SIZE}"
            fetched_at, may_end = datetime.now(UTC), offset in _WINDOWS and len(keys) > offset / 2
            try:
                page = await self._get(path, responses.list_page, kernel_id)
            except UnreadError as error:
                if may_end and error.status in (*_CLOSED, *_NO_SUCH_BOARD):
                    break
                if error.status in _CLOSED:
                    async for item in self._turn_to_boards(error.status):
                        yield item
                    return
                yield error.failure
                # Step over it, so that a bad page costs only itself.
                offset, failures, is_whole = offset + (page_size or total), failures + 1, False
                continue
            if may_end and all(record.key in keys for record in page.records):
                break
            yield Records(responses.LIST_FORMAT, listing, origin, fetched_at, context, page.records)
            keys |= dict.fromkeys(record.key for record in page.records)
            totals.add(total := page.total)
            page_size, offset, failures = len(page.records), offset + len(page.records), 0
            # Rows shift as new ones arrive, so a page may repeat some, but not for ever.
            stuck = not page_size or offset > 2 * len(keys) + PAGE_SIZE or offset > MAX_LIST_ROWS
            if stuck and offset < total:
                yield Failure(origin, f"the list stopped at {len(keys)} of its {total} rows")
                return
        # Its total may count only the rows of the window, too.
        if is_window := is_whole and offset in _WINDOWS:
            self._windows.add(kernel_id)
        # A row that moved between two pages may have been missed, and would look withdrawn.
        steady = len(totals) == 1 and len(keys) == (offset if is_window else total)
        if (
            steady
            and None not in keys
            and (entries := _listed([*filter(None, keys)], is_window)) is not None
        ):
            yield Complete(listing, origin, started, frozenset(filter(None, keys)), entries)

    async def _turn_to_boards(self, status: int | None) -> AsyncIterator[ScrapeItem]:
        self._list_closed = True
        yield Notice(
            f"The list of submissions is closed (HTTP {status}), so the boards were read, which "
            "show only each user's best. KERNELFEED_SOL_TOKEN may open the list."
        )
        try:
            self._listed_boards = await self._get("/leaderboards", responses.board_index)
        except UnreadError as error:
            # Each kernel names its GPUs too, so the index can be done without.
            if error.status != 404:
                yield error.failure

    async def _read_boards(
        self, kernel_id: str, definition: Any, gpu: str
    ) -> AsyncIterator[ScrapeItem]:
        path, versions_read = f"/leaderboard/kernel/{kernel_id}/{quote(gpu, safe='')}", set()
        for version in (None, *self._stack_versions):
            if version in versions_read:
                continue
            query = f"?{urlencode({'evaluation_stack_version': version})}" if version else ""
            fetched_at, origin = datetime.now(UTC), self._base + path + query
            try:
                board = await self._get(path + query, responses.board, kernel_id)
            except UnreadError as error:
                if error.status not in _NO_SUCH_BOARD:
                    yield error.failure
                continue
            if board.version in versions_read:
                continue
            versions_read.add(board.version)
            self._boards_read += 1
            listing = Listing(
                scope=kernel_id, name=f"board/{gpu}/{board.version}", provisional=True
            )
            context = responses.context(definition, gpu=gpu, version=board.version)
            yield Records(
                responses.BOARD_FORMAT, listing, origin, fetched_at, context, board.records
            )
            if all(record.key and record.owner for record in board.records):
                keys = frozenset(record.key for record in board.records if record.key)
                yield Complete(listing, origin, fetched_at, keys, _entries(board.records))

    async def _get(self, path: str, parse: Callable[[bytes], T], scope: str | None = None) -> T:
        return await self._fetcher.read(self._base + path, parse, scope)


def _listed(keys: list[str], is_window: bool) -> dict[str, float] | None:
    """None for a window that is not in the order of its ids, which then say nothing of age."""
    ids, entries = [int(key) for key in keys], dict.fromkeys(keys, 0.0)
    if not is_window:
        return entries
    return entries | {OLDEST_SHOWN: ids[-1]} if ids == sorted(ids, reverse=True) else None


def _entries(records: list[RawRecord]) -> dict[str, float]:
    best_last = sorted(records, key=lambda record: record.score)
    return {record.owner: record.score for record in best_last if record.owner}
