"""The shapes of SOL-ExecBench's responses, whether fetched or saved."""

from dataclasses import dataclass
from typing import Any

from kernelfeed.sources.messages import Listing, RawRecord
from kernelfeed.sources.shapes import (
    MisshapenError,
    compact,
    data_in,
    field_of,
    key_of,
    require_keys,
)

SOURCE = "sol-execbench"
LIST_FORMAT, BOARD_FORMAT = "sol-execbench/list", "sol-execbench/board"

_KERNEL_KEYS = {"name": str, "axes": dict, "inputs": dict, "outputs": dict, "workloads": list}
_LIST_KEYS = ("id", "username", "submission_mode", "status", "is_correct", "latency_ms", "gpu_type")
_BOARD_KEYS = ("submission_id", "username", "sol_score", "latency_ms", "submitted_at")
# `baseline` is source code whose licence forbids passing it on. The count changes with each row.
_LEFT_OUT = ("baseline", "submission_count")


@dataclass(frozen=True, slots=True)
class ListPage:
    records: list[RawRecord]
    total: int


@dataclass(frozen=True, slots=True)
class Board:
    version: str
    records: list[RawRecord]


def list_of(kernel_id: str) -> Listing:
    return Listing(scope=kernel_id, name="list")


def kernel_index(body: bytes) -> list[Any]:
    kernels: list[Any] = field_of(data_in(body), "kernels", list)
    if not kernels:
        raise MisshapenError("the list of kernels is empty")
    require_keys(kernels, ("id",), "data.kernels")
    return kernels


def board_index(body: bytes) -> list[tuple[str, str]]:
    """A kernel's id and a GPU, for each board."""
    boards = field_of(data_in(body), "kernel_leaderboards", list)
    require_keys(boards, ("kernel_id", "gpu_type"), "data.kernel_leaderboards")
    pairs = ((key_of(b, "kernel_id"), b.get("gpu_type")) for b in boards if isinstance(b, dict))
    return [(kernel, gpu) for kernel, gpu in pairs if kernel and isinstance(gpu, str)]


def kernel(body: bytes) -> dict[str, Any]:
    data = data_in(body)
    for name, kind in _KERNEL_KEYS.items():
        field_of(data, name, kind)
    return {name: value for name, value in data.items() if name not in _LEFT_OUT}


def context(definition: dict[str, Any], **board: str) -> str:
    return compact({"kernel": definition, **board})


def list_page(body: bytes) -> ListPage:
    data = data_in(body)
    rows, total = field_of(data, "submissions", list), field_of(data, "total", int)
    require_keys(rows, _LIST_KEYS, "data.submissions")
    return ListPage([list_record(row) for row in rows], total)


def list_record(row: Any) -> RawRecord:
    return RawRecord(text=compact(row), key=key_of(row, "id"))


def board(body: bytes) -> Board:
    data = data_in(body)
    rankings = field_of(data, "rankings", list)
    rows = [r for r in rankings if not (isinstance(r, dict) and r.get("is_reference") is True)]
    require_keys(rows, _BOARD_KEYS, "data.rankings")
    version = data.get("evaluation_stack_version") or "unknown"
    if not isinstance(version, str) or not version.isprintable() or len(version) > 100:
        raise MisshapenError("data.evaluation_stack_version is not a version")
    return Board(version, [_board_record(row) for row in rows])


def _board_record(row: Any) -> RawRecord:
    """A board has one entry for each user, which a better score of theirs takes over."""
    key = key_of(row, "submission_id")
    score = row.get("sol_score") if key else None
    if not isinstance(score, int | float) or not abs(score) < 1e300:
        return RawRecord(text=compact(row), key=key)
    owner = key_of(row, "user_id") or compact(row.get("username"))[:200]
    return RawRecord(text=compact(row), key=key, owner=owner, score=score)
