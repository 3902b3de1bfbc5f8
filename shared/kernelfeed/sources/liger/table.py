"""The rows of Liger's CSV file, also as a spreadsheet saves it."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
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
TIMES = ("y_value_50", "y_value_20", "y_value_80")
_NEEDED = (*_KEY, CONFIG, *TIMES, "metric_unit", "timestamp")
_KEPT = (*_NEEDED, "liger_version")
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = _LINES_OF_A_ROW = 20
_LOWER_CASE = ("kernel_name", "kernel_provider", "kernel_operation_mode", "metric_name")
_ABSENT = ("", "na", "n/a", "#n/a", "null", "none")
# As spreadsheets write a time again, where day and month cannot be mistaken for each other.
_DATES = ("%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")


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
    for number, line, values in _split(lines, start, delimiter, table.faults):
        if not any(values) or _names(values) == header:
            continue
        if any(header[len(values) :]) or any(values[len(header) :]):
            cause = f"it has {len(values)} cells under {len(header)} columns; it may be cut off"
            table.faults.append(BadLine(number, cause, line.encode()))
            continue
        given = dict(zip(header, values, strict=False))
        cells = _plain({name: given[name] for name in _KEPT if name in given}, delimiter)
        met[key := key_of(cells)] += 1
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
                names = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
                missing = [name for name in _NEEDED if name not in names]
                if twice := [name for name in _KEPT if names.count(name) > 1]:
                    raise MisshapenError(f'it has two columns named "{twice[0]}"')
                if not missing:
                    return number, delimiter, names
                nearest = min(nearest, missing, key=len)
    if len(nearest) == len(_NEEDED):
        raise MisshapenError("it is not Liger-Kernel's benchmark data, the only CSV that is read")
    raise MisshapenError(f'it has no column "{nearest[0]}"; it may have been renamed')


def _split(
    lines: list[str], start: int, delimiter: str, faults: list[BadLine]
) -> Iterator[tuple[int, str, list[str]]]:
    """Each row's first line, its text and its cells."""
    while start < len(lines):
        rows = csv.reader(
            lines[start : start + _LINES_OF_A_ROW],
            delimiter=delimiter,
            skipinitialspace=True,
        )
        try:
            values, length = next(rows), rows.line_num
        except csv.Error as error:
            faults.append(BadLine(start + 1, f"it is not CSV ({error})", lines[start].encode()))
            values, length = [], 1
        yield start + 1, "".join(lines[start : start + length]), [each.strip() for each in values]
        start += length


def _plain(cells: dict[str, str], delimiter: str) -> dict[str, str]:
    cells = {name: unicodedata.normalize("NFKC", cell) for name, cell in cells.items()}
    cells |= {name: cells[name].lower() for name in _LOWER_CASE}
    if re.fullmatch(r"[1-9]\d{0,2}([, ']\d{3})+", cells["x_value"]):
        cells["x_value"] = re.sub(r"\D", "", cells["x_value"])
    for date in _DATES if cells["timestamp"][4:5] != "-" else ():
        with suppress(ValueError):
            moment = datetime.strptime(cells["timestamp"], f"{date} %H:%M:%S").replace(tzinfo=UTC)
            cells["timestamp"] = f"{moment:%Y-%m-%d %H:%M:%S}"
    for name in TIMES:
        if cells[name].lower() in _ABSENT:
            cells[name] = "nan"
        # `1,234` could be either, and is left for the mapper to refuse.
        elif delimiter != "," and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", cells[name]):
            cells[name] = cells[name].replace(",", ".")
    return cells


def _names(values: list[str]) -> list[str]:
    return [kebab(value).replace("-", "_") for value in values]


def key_of(cells: dict[str, str]) -> str:
    config = cells[CONFIG]
    with suppress(ValueError, RecursionError):
        config = json.dumps(json.loads(config), sort_keys=True)
    facts = compact([*(cells[name] for name in _KEY), config])
    return blake2b(facts.encode(), digest_size=10).hexdigest()
