"""The boards of GPU MODE's site, which show each user's best and no code."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from kernelfeed.sources.files import Files
from kernelfeed.sources.gpu_mode.boards import Boards
from kernelfeed.sources.items import Complete, Progress, Records, ScrapeItem
from kernelfeed.sources.messages import Listing, RawRecord
from kernelfeed.sources.shapes import (
    MisshapenError,
    compact,
    field_of,
    key_of,
    object_in,
    require_keys,
)
from kernelfeed.sources.source import UnreadError
from kernelfeed.text import clip

FORMAT = "gpu-mode/site"
SUMMARIES = "leaderboard-summaries"
_ROW_KEYS = ("submission_id", "user_name", "submission_time", "score")
# These change with other rows.
_LEFT_OUT = ("prev_score", "submission_count")


class ShownBoard(NamedTuple):
    name: str
    benchmarks: list[Any]
    rankings: dict[str, list[Any]]


async def read(files: Files, paths: list[str], boards: Boards) -> AsyncIterator[ScrapeItem]:
    for done, path in enumerate(paths):
        yield Progress(done, len(paths))
        fetched_at = files.fetched_at(path)
        try:
            shown = await files.read(path, _board)
        except UnreadError as error:
            yield error.failure
            continue
        for item in _items(shown, boards, files.origin(path), fetched_at):
            yield item


def public_boards(body: bytes) -> dict[str, str]:
    """Their names, by id."""
    boards = field_of(_data(body), "leaderboards", list)
    if not boards:
        raise MisshapenError("the list of boards is empty")
    require_keys(boards, ("id", "name", "visibility"), "data.leaderboards")
    public = (each for each in boards if key_of(each, "id") and each.get("visibility") == "public")
    return {str(board["id"]): str(board.get("name")) for board in public}


def _board(body: bytes) -> ShownBoard:
    data = _data(body)
    name, rankings = field_of(data, "name", str), field_of(data, "rankings", dict)
    if not all(0 < len(text) <= 90 and text.isprintable() for text in (name, *rankings)):
        raise MisshapenError("its name or a runner's is empty, too long or not printable")
    for runner in rankings:
        rows = field_of(rankings, runner, list, "data.rankings.")
        require_keys(rows, _ROW_KEYS, f"data.rankings.{runner}")
    return ShownBoard(name, field_of(data, "benchmarks", list), rankings)


def _items(
    shown: ShownBoard, boards: Boards, origin: str, fetched_at: datetime
) -> Iterator[ScrapeItem]:
    if boards.is_by_case(shown.name):
        return
    if shown.name not in boards.table:
        boards.others[shown.name] = {"benchmarks": shown.benchmarks, "runners": [*shown.rankings]}
    # One for all runners, since the site leaves out a runner that has no row left.
    listing = Listing(scope=shown.name, name="site", provisional=True)
    everyone: list[RawRecord] = []
    for runner, rows in shown.rankings.items():
        fastest_last = sorted((_record(row, runner) for row in rows), key=lambda r: r.score)
        records = list({record.key or record.text: record for record in fastest_last}.values())
        boards.shown.update(row["submission_id"] for row in rows if key_of(row, "submission_id"))
        everyone += records
        context = boards.context(shown.name, runner)
        yield Records(FORMAT, listing, origin, fetched_at, context, records[::-1])
    if all(record.key and record.owner for record in everyone):
        keys = frozenset(record.key for record in everyone if record.key)
        entries = {record.owner: record.score for record in everyone if record.owner}
        yield Complete(listing, origin, fetched_at, keys, entries)


def key(submission: int, runner: str) -> str:
    """One submission may run on several fleets."""
    return f"{submission}/{runner}"


def _record(row: Any, runner: str) -> RawRecord:
    """A user has one entry for each runner, which a better score of theirs takes over."""
    if key_of(row, "submission_id") is None:
        return RawRecord(text=compact(row))
    text = compact({name: value for name, value in row.items() if name not in _LEFT_OUT})
    own, score = key(row["submission_id"], runner), row.get("score")
    if type(score) not in (int, float) or not 0 < score < 1e300:
        return RawRecord(text=text, key=own)
    owner = f"{runner} {compact(row.get('user_name'))[:200]}"
    return RawRecord(text=text, key=own, owner=owner, score=-score)


def _data(body: bytes) -> dict[str, Any]:
    document = object_in(body)
    if field_of(document, "code", int, "") != 0:
        raise MisshapenError(f"it reports an error: {clip(compact(document.get('message')))}")
    data: dict[str, Any] = field_of(document, "data", dict, "")
    return data
