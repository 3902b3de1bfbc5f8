"""Checking a response's envelope. A row is the normalizer's to judge, and costs only itself."""

import json
from collections.abc import Iterable
from typing import Any

from kernelfeed.files.parsed import past_values

# A saved list may be whole: this is some 250,000 rows.
MAX_VALUES = 4_000_000
_TYPE_NAMES = {str: "text", dict: "an object", list: "a list", int: "a whole number"}

compact = json.JSONEncoder(separators=(",", ":")).encode


class MisshapenError(ValueError):
    """The message is a clause about the response."""


def json_in(body: bytes) -> Any:
    try:
        text = body.decode(json.detect_encoding(body), "surrogatepass")
        if not past_values(text, MAX_VALUES):
            # The standard parser lets one row hold NaN or a huge integer without failing the rest.
            return json.loads(text)
    except RecursionError:
        raise MisshapenError("it is nested too deeply") from None
    except ValueError as error:
        raise MisshapenError(f"it is cut off or not JSON ({error})") from None
    raise MisshapenError(f"it holds more than {MAX_VALUES:,} values")


def object_in(body: bytes) -> dict[str, Any]:
    if not isinstance(document := json_in(body), dict):
        raise MisshapenError("it is not a JSON object")
    return document


def data_in(body: bytes) -> dict[str, Any]:
    document = json_in(body)
    data = document.get("data") if isinstance(document, dict) else None
    if not isinstance(data, dict):
        raise MisshapenError('it has no "data" object')
    return data


def field_of(data: dict[str, Any], name: str, kind: type, within: str = "data.") -> Any:
    if name not in data:
        keys = compact(list(data)[:20])
        raise MisshapenError(f"{within}{name} is missing; the keys are {keys}")
    if type(data[name]) is not kind:
        raise MisshapenError(f"{within}{name} is not {_TYPE_NAMES[kind]}")
    return data[name]


def require_keys(rows: list[Any], names: Iterable[str], where: str) -> None:
    """A key that every row lacks was renamed. Rows read without it would look withdrawn."""
    for name in names:
        if rows and not any(isinstance(row, dict) and name in row for row in rows):
            raise MisshapenError(f'no row of {where} has "{name}"; it may have been renamed')


def key_of(row: Any, name: str) -> str | None:
    value = row.get(name) if isinstance(row, dict) else None
    return str(value) if type(value) is int and 0 <= value < 2**63 else None
