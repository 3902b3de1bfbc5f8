"""Other tools' spellings of values that a manifest's digest has one spelling for."""

import re
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError

from kernelfeed.manifests.fields import MAX_INTEGER, Envelope
from kernelfeed.text import parse_time

M = TypeVar("M", bound=Envelope)
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)? ?(Z|[+-][\d:]+)?", re.ASCII)


def validated(kind: type[M], document: Any) -> M:
    """`16.0` is the integer 16, as it is to JSON Schema and in canonical JSON."""
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        if not any(fault["type"] == "int_type" for fault in error.errors(include_input=False)):
            raise
    return kind.model_validate(_whole_numbers(document))


def with_utc_time(manifest: Any) -> Any:
    """A run whose `observedAt` has an offset or a space, with the same moment ending in `Z`."""
    spec = manifest.get("spec") if isinstance(manifest, dict) else None
    text = spec.get("observedAt") if isinstance(spec, dict) else None
    time = _TIME.fullmatch(text) if isinstance(text, str) else None
    if not (spec and time) or (time[1], time[3]) == ("T", "Z"):
        return manifest
    # Python pads milliseconds to microseconds.
    fraction = re.sub(r"^(\.\d{3})000$", r"\1", time[2] or "")
    with suppress(ValueError):
        seconds = parse_time(time[0]).isoformat(timespec="seconds").removesuffix("+00:00")
        return manifest | {"spec": spec | {"observedAt": f"{seconds}{fraction}Z"}}
    return manifest


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole_numbers(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= MAX_INTEGER
    return int(value) if is_whole else value
