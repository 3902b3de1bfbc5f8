"""The rows of Liger's CSV file, also as a spreadsheet saves it."""

import csv
import io
import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

from kernelfeed.manifests.names import kebab
from kernelfeed.sources.shapes import MisshapenError, compact

CONFIG = "extra_benchmark_config_str"
# A row with the same of these, and the same config, is overwritten in place.
_KEY = (
    *("kernel_name", "kernel_provider", "kernel_operation_mode", "metric_name"),
    *("x_name", "x_value", "gpu_name"),
)
_TIMES = ("y_value_50", "y_value_20", "y_value_80")
_NEEDED = (*_KEY, CONFIG, *_TIMES, "metric_unit", "timestamp")
_KEPT = (*_NEEDED, "liger_version")
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 20


class Row(NamedTuple):
    line: int
    key: str
    cells: dict[str, str]


class BadLine(NamedTuple):
    line: int
    cause: str
    content: bytes


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    faults: list[BadLine] = field(default_factory=list)


def read(body: bytes) -> Table:
    """Raises `MisshapenError`."""
    lines = io.StringIO(body.decode("utf-8-sig", errors="replace"), newline=None).readlines()
    start, delimiter, header = _header(lines)
    table, met = Table(), Counter[str]()
    # No cell holds a line break, so a stray quote costs only its own line.
    for number, line in enumerate(lines[start:], start + 1):
        try:
            values = _values(line, delimiter)
        except csv.Error as error:
            table.faults.append(BadLine(number, f"it is not CSV ({error})", line.encode()))
            continue
        if not any(values) or _names(values) == header:
            continue
        if any(header[len(values) :]) or any(values[len(header) :]):
            cause = f"it has {len(values)} cells under {len(header)} columns; it may be cut off"
            table.faults.append(BadLine(number, cause, line.encode()))
            continue
        given = dict(zip(header, values, strict=False))
        cells = {name: given[name] for name in _KEPT if name in given}
        if delimiter != ",":
            cells |= {name: _with_decimal_point(cells[name]) for name in _TIMES}
        met[key := _key(cells)] += 1
        table.rows.append(Row(number, key if met[key] == 1 else f"{key}-{met[key]}", cells))
    if not table.rows and not table.faults:
        raise MisshapenError("it has no rows")
    return table


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The number of lines up to and with it, its delimiter, and its names."""
    nearest = list(_NEEDED)
    for number, line in enumerate(lines[:_LINES_ABOVE_HEADER], 1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                names = _names(_values(line, delimiter))
                missing = [name for name in _NEEDED if name not in names]
                if twice := [name for name in _KEPT if names.count(name) > 1]:
                    raise MisshapenError(f'it has two columns named "{twice[0]}"')
                if not missing:
                    return number, delimiter, names
                nearest = min(nearest, missing, key=len)
    if len(nearest) == len(_NEEDED):
        raise MisshapenError("it is not Liger-Kernel's benchmark data, the only CSV that is read")
    raise MisshapenError(f'it has no column "{nearest[0]}"; it may have been renamed')


def _values(line: str, delimiter: str) -> list[str]:
    rows = csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True)
    return [value.strip() for value in next(rows, [])]


def _names(values: list[str]) -> list[str]:
    return [kebab(value).replace("-", "_") for value in values]


def _with_decimal_point(number: str) -> str:
    """`1,234` could be either, and is left for the mapper to refuse."""
    return number if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number) else number.replace(",", ".")


def _key(cells: dict[str, str]) -> str:
    config = cells[CONFIG]
    with suppress(ValueError, RecursionError):
        config = json.dumps(json.loads(config), sort_keys=True)
    facts = compact([*(cells[name] for name in _KEY), config])
    return blake2b(facts.encode(), digest_size=10).hexdigest()
