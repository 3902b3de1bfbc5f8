"""One config of GPU MODE's dataset: scan every row's score, then read the rows that are kept."""

import asyncio
import math
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from kernelfeed.manifests import present
from kernelfeed.sources.gpu_mode import site
from kernelfeed.sources.gpu_mode.boards import Boards
from kernelfeed.sources.gpu_mode.code import IDS_PER_REQUEST, CodeService, Problems
from kernelfeed.sources.gpu_mode.history import Scores
from kernelfeed.sources.gpu_mode.manifests import TAMPERING
from kernelfeed.sources.gpu_mode.mappers import CASE_FORMAT, HACKED, SUITE_FORMAT
from kernelfeed.sources.gpu_mode.parquet import ParquetFile, time_from
from kernelfeed.sources.items import Complete, Records, ScrapeItem, Withheld
from kernelfeed.sources.messages import ARCHIVE, Listing, RawRecord
from kernelfeed.sources.shapes import compact
from kernelfeed.text import storable

# Each round that finds a cheat in the code keeps the steps that it hid.
_ROUNDS = 10
_TIMES = re.compile(r"run_result\.benchmark\.(\d+)\.(spec|mean|best|worst|std|runs)")
_LABELS = ("submission_id", "submission_time", "file_name", "user_id")
# Microseconds, up to the year 9999.
_TIMES_POSSIBLE = range(253_402_300_800 * 10**6)


class _Columns(NamedTuple):
    board: str
    runner: str
    passed: str
    mode: str
    score: str
    submission: str = "submission_id"
    author: str = "user_id"
    time: str = "submission_time"


_BY_SUITE = _Columns("problem_name", "runner", "passed", "mode", "score")
_BY_CASE = _Columns("leaderboard_id", "run_system_info.gpu", "run_passed", "run_mode", "run_score")


class _Kept(NamedTuple):
    board: str
    runner: str


@dataclass
class Config:
    name: str
    files: Sequence[ParquetFile]
    boards: Boards
    fetched_at: datetime
    problems: Problems
    # None where the files themselves give the code.
    code: CodeService | None

    def __post_init__(self) -> None:
        own = self.boards.in_config(self.name)
        self._by_case = self.boards.is_by_case(own[0])
        self._names = {self.boards.table[name].get("id"): name for name in own}
        self._columns = _BY_CASE if self._by_case else _BY_SUITE
        self._scores: dict[_Kept, Scores] = defaultdict(Scores)
        # By position, which counts on through the files.
        self._hacked: dict[int, list[_Kept]] = {}
        self._skipped: Counter[str] = Counter()
        self._keys: dict[str, set[str]] = {name: set() for name in own}
        self._cheats: set[int] = set()

    async def read(self) -> AsyncIterator[ScrapeItem]:
        """Raises `UnreadError`."""
        scanned = [*self._columns, *(() if self._by_case else ["status"])]
        start = 0
        for file in self.files:
            await file.open()
            needed = {*scanned, *self._labels(file), *(() if self.code else ["code"])}
            if missing := sorted(needed - set(file.columns)):
                raise file.fault(f'it has no column "{missing[0]}"; it may have been renamed')
            # The times of cases are most of a file's bytes, and are fetched only where needed.
            await file.fetch([c for c in needed if c != "code" and not _TIMES.fullmatch(c)])
            await asyncio.to_thread(self._scan, file, scanned, start)
            start += len(file)
        if not self._scores:
            raise self.files[0].fault("it has no ranked submission")
        self._bests = {place: scores.bests() for place, scores in self._scores.items()}
        async for item in self._read_kept():
            yield item
        for reason, count in self._skipped.items():
            yield Withheld(count, reason)
        for board, keys in self._keys.items():
            entries = {
                _owner(place.runner, author): -best
                for place, bests in self._bests.items()
                if place.board == board
                for author, best in bests.items()
            }
            origin = self.files[0].origin
            yield Complete(_listing(board), origin, self.fetched_at, frozenset(keys), entries)

    def _labels(self, file: ParquetFile) -> list[str]:
        if not self._by_case:
            return [*_LABELS, "user_name", "status", "score"]
        times = [name for name in file.columns if _TIMES.fullmatch(name)]
        first = [f"run_result.benchmark.0.{name}" for name in ("spec", "mean")]
        return list(dict.fromkeys([*_LABELS, "run_score", *first, *times]))

    def _scan(self, file: ParquetFile, columns: list[str], start: int) -> None:
        skipped = self._skipped
        for position, row in enumerate(file.scan(columns), start):
            board, runner, passed, mode, score, submission, author, time, *status = row
            if self._by_case:
                board, runner = self._names.get(board), runner or "MI300"
            if board not in self.boards:
                skipped["UNKNOWN_BOARD"] += 1
            elif status == [HACKED]:
                # It names no runner, and may have been ranked on any.
                runners = [runner] if runner else self.boards.runners(board)
                self._hacked[position] = [_Kept(board, each) for each in runners]
            elif not passed:
                skipped["FAILED"] += 1
            elif mode != "leaderboard":
                skipped["NOT_RANKED"] += 1
            elif not isinstance(score, float | int | None):
                raise file.fault(f'its column "{self._columns.score}" does not hold numbers')
            elif score is None or not 0 < score < math.inf:
                skipped["NO_LATENCY"] += 1
            elif _is_whole(submission, time, runner):
                self._scores[_Kept(board, runner)].add(
                    position, submission, str(author), time, score
                )
            else:
                skipped["INCOMPLETE"] += 1

    async def _read_kept(self) -> AsyncIterator[ScrapeItem]:
        wanted = dict(self._hacked)
        done: set[tuple[int, _Kept]] = set()
        for _ in range(_ROUNDS):
            known_cheats = len(self._cheats)
            for place, scores in self._scores.items():
                kept = await asyncio.to_thread(scores.kept, self.boards.shown, self._cheats)
                wanted |= {at: [place] for each, at in kept.items() if (each, place) not in done}
                done.update((submission, place) for submission in kept)
            async for item in self._read_rows(wanted):
                yield item
            if len(self._cheats) == known_cheats:
                break
            wanted = {}
        if left_out := sum(map(len, self._scores.values())) - len(done):
            self._skipped["NOT_KEPT"] = left_out

    async def _read_rows(self, wanted: dict[int, list[_Kept]]) -> AsyncIterator[ScrapeItem]:
        start = 0
        for file in self.files:
            positions = sorted(at - start for at in wanted if 0 <= at - start < len(file))
            columns = self._labels(file) + ([] if self.code else ["code"])
            await file.fetch(columns, positions)
            found = zip(positions, file.take(columns, positions), strict=True)
            while some := await asyncio.to_thread(_next_rows, found):
                ranked = [row for at, row in some if start + at not in self._hacked]
                if self.code:
                    await self.code.add_to(ranked, self.name)
                cheats = (row for row in ranked if TAMPERING in (row["code"] or ""))
                self._cheats.update(row["submission_id"] for row in cheats)
                placed = [(place, row) for at, row in some for place in wanted[start + at]]
                async for item in self._pages(placed, file.origin):
                    yield item
            start += len(file)

    async def _pages(
        self, rows: list[tuple[_Kept, dict[str, Any]]], origin: str
    ) -> AsyncIterator[ScrapeItem]:
        pages: dict[tuple[_Kept, bool, bool], list[RawRecord]] = defaultdict(list)
        for place, row in rows:
            # Without its code, a row must never take the place of a version that had it.
            provisional = not row.get("code") and row.get("status") != HACKED
            best = self._bests.get(place, {}).get(str(row["user_id"]))
            # The site has told of what it shows, and the steps before a best are past.
            history = row["submission_id"] in self.boards.shown or row[self._columns.score] != best
            pages[place, provisional, history] += self._records(place.runner, row)
        for (place, provisional, history), records in pages.items():
            async for failure in self.problems.read(place.board):
                yield failure
            self._keys.setdefault(place.board, set()).update(r.key for r in records if r.key)
            context = self.boards.context(*place, **present(problem=self.problems.of(place.board)))
            kind, listing = (
                CASE_FORMAT if self._by_case else SUITE_FORMAT,
                _listing(place.board, provisional),
            )
            yield Records(kind, listing, origin, self.fetched_at, context, records, history=history)

    def _records(self, runner: str, row: dict[str, Any]) -> Iterator[RawRecord]:
        key, owner = site.key(row["submission_id"], runner), _owner(runner, str(row["user_id"]))
        score, time = row[self._columns.score], row["submission_time"]
        labels = {name: value for name, value in row.items() if "." not in name}
        if isinstance(time, int) and time in _TIMES_POSSIBLE:
            labels["submission_time"] = time_from(time).isoformat()
        if row.get("status") == HACKED:
            yield RawRecord(text=compact(labels | {"code": None}), key=key)
        elif not self._by_case:
            yield RawRecord(text=compact(labels), key=key, owner=owner, score=-score)
        else:
            for name, case in _cases(row).items():
                text = compact(labels | case)
                yield RawRecord(text=text, key=f"{key}/{name}", owner=owner, score=-score)


def _listing(board: str, provisional: bool = False) -> Listing:
    return Listing(scope=board, name=ARCHIVE, provisional=provisional)


def _owner(runner: str, author: str) -> str:
    return storable(f"{runner} {author[:100]}")


def _is_whole(submission: Any, time: Any, runner: Any) -> bool:
    named = isinstance(runner, str) and 0 < len(runner) <= 90 and runner.isprintable()
    return named and type(submission) is type(time) is int and 0 <= submission < 2**63


def _next_rows(rows: Iterator[tuple[int, dict[str, Any]]]) -> list[tuple[int, dict[str, Any]]]:
    return list(islice(rows, IDS_PER_REQUEST))


def _cases(row: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By their sizes, since a case's number has changed along with its board's cases."""
    numbered: dict[int, dict[str, Any]] = defaultdict(dict)
    for name, value in row.items():
        if value is not None and (found := _TIMES.fullmatch(name)):
            numbered[int(found[1])][found[2]] = value
    return {
        storable(";".join(sorted(str(times["spec"]).replace(" ", "").split(";")))[:300]): {
            "number": number,
            "benchmark": times,
        }
        for number, times in sorted(numbered.items(), reverse=True)
        if times.keys() >= {"spec", "mean"}
    }
