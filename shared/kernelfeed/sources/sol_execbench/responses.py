"""The shapes of SOL-ExecBench's responses, whether fetched or saved.

Only the envelope is checked here. A row is the normalizer's to judge, so a bad one costs itself.
"""

import json
from dataclasses import dataclass
from typing import Any

from kernelfeed.sources.messages import Listing, RawRecord

SOURCE = "sol-execbench"
LIST_FORMAT, BOARD_FORMAT = "sol-execbench/list", "sol-execbench/board"

_KERNEL_KEYS = {"name": str, "axes": dict, "inputs": dict, "outputs": dict, "workloads": list}
_LIST_KEYS = ("id", "username", "submission_mode", "status", "is_correct", "latency_ms", "gpu_type")
_BOARD_KEYS = ("submission_id", "username", "sol_score", "latency_ms", "submitted_at")
_TYPE_NAMES = {str: "text", dict: "an object", list: "a list", int: "a whole number"}
# `baseline` is source code whose licence forbids passing it on. The count changes with each row.
_LEFT_OUT = ("baseline", "submission_count")

_compact = json.JSONEncoder(separators=(",", ":")).encode


class MisshapenError(ValueError):
    pass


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
    kernels: list[Any] = _field(_data(body), "kernels", list)
    if not kernels:
        raise MisshapenError("the list of kernels is empty")
    _require_keys(kernels, ("id",), "kernels")
    return kernels


def board_index(body: bytes) -> list[tuple[str, str]]:
    """A kernel's id and a GPU, for each board."""
    boards = _field(_data(body), "kernel_leaderboards", list)
    _require_keys(boards, ("kernel_id", "gpu_type"), "kernel_leaderboards")
    pairs = ((key_of(b, "kernel_id"), b.get("gpu_type")) for b in boards if isinstance(b, dict))
    return [(kernel, gpu) for kernel, gpu in pairs if kernel and isinstance(gpu, str)]


def kernel(body: bytes) -> dict[str, Any]:
    data = _data(body)
    for name, kind in _KERNEL_KEYS.items():
        _field(data, name, kind)
    return {name: value for name, value in data.items() if name not in _LEFT_OUT}


def context(definition: dict[str, Any], **board: str) -> str:
    return _compact({"kernel": definition, **board})


def list_page(body: bytes) -> ListPage:
    data = _data(body)
    rows, total = _field(data, "submissions", list), _field(data, "total", int)
    _require_keys(rows, _LIST_KEYS, "submissions")
    return ListPage([list_record(row) for row in rows], total)


def list_record(row: Any) -> RawRecord:
    return RawRecord(text=_compact(row), key=key_of(row, "id"))


def board(body: bytes) -> Board:
    data = _data(body)
    rankings = _field(data, "rankings", list)
    rows = [r for r in rankings if not (isinstance(r, dict) and r.get("is_reference") is True)]
    _require_keys(rows, _BOARD_KEYS, "rankings")
    version = data.get("evaluation_stack_version") or "unknown"
    if not isinstance(version, str) or not version.isprintable() or len(version) > 100:
        raise MisshapenError("data.evaluation_stack_version is not a version")
    return Board(version, [_board_record(row) for row in rows])


def key_of(row: Any, name: str) -> str | None:
    value = row.get(name) if isinstance(row, dict) else None
    return str(value) if type(value) is int and 0 <= value < 2**63 else None


def _board_record(row: Any) -> RawRecord:
    """A board has one entry for each user, which a better score of theirs takes over."""
    key = key_of(row, "submission_id")
    score = row.get("sol_score") if key else None
    if not isinstance(score, int | float) or not abs(score) < 1e300:
        return RawRecord(text=_compact(row), key=key)
    owner = key_of(row, "user_id") or _compact(row.get("username"))[:200]
    return RawRecord(text=_compact(row), key=key, owner=owner, score=score)


def _data(body: bytes) -> dict[str, Any]:
    # The standard parser lets one row hold NaN or a huge integer without failing the rest.
    try:
        document = json.loads(body)
    except RecursionError:
        raise MisshapenError("it is nested too deeply") from None
    except ValueError as error:
        raise MisshapenError(f"it is cut off or not JSON ({error})") from None
    data = document.get("data") if isinstance(document, dict) else None
    if not isinstance(data, dict):
        raise MisshapenError('it has no "data" object')
    return data


def _field(data: dict[str, Any], name: str, kind: type) -> Any:
    if name not in data:
        raise MisshapenError(f"data.{name} is missing; the keys are {_compact(list(data)[:20])}")
    if type(data[name]) is not kind:
        raise MisshapenError(f"data.{name} is not {_TYPE_NAMES[kind]}")
    return data[name]


def _require_keys(rows: list[Any], names: tuple[str, ...], where: str) -> None:
    """A key that every row lacks was renamed. Rows read without it would look withdrawn."""
    for name in names:
        if rows and not any(isinstance(row, dict) and name in row for row in rows):
            raise MisshapenError(f'no row of data.{where} has "{name}"; it may have been renamed')
